#include "runners/output/formats/writers.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline output {
namespace {

struct Test {
  std::string id;
  double seconds = 0;
  std::string element;  // It is "failure", "error" or "skipped", or empty for a pass.
  std::string message;
  std::vector<std::string> lines;
};

// XML has no way to write most control characters.
std::string as_xml(std::string_view text) {
  std::string out;
  for (const char c : redacted(text)) {
    if (std::string_view("<>&\"\n\t").find(c) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(c));
    } else {
      out += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return out;
}

void add_verdict(Test& test, const Verdict& verdict) {
  if (!needs_attention(verdict)) return;
  test.lines.push_back(verdict_text(verdict));
  test.lines.insert(test.lines.end(), verdict.cause.begin(), verdict.cause.end());
  for (const auto& line : {verdict.note, verdict.muted, verdict.reproduce}) {
    if (!line.empty()) test.lines.push_back(line);
  }
  if (test.element == "failure" || (test.element == "error" && !fails_the_run(verdict))) return;
  const bool lost = verdict.decision == Decision::missing && verdict.muted.empty();
  test.element = fails_the_run(verdict) ? "failure" : lost ? "error" : "skipped";
  test.message = verdict_text(verdict);
}

Test test_for(const CaseResult& result) {
  Test test{.id = result.id,
            .seconds = result.seconds.value_or(0),
            .message = result.message,
            .lines = result.warnings};
  if (result.status != Status::ok)
    test.element = result.status_expected || result.status == Status::skipped ? "skipped" : "error";
  for (const auto& check : result.checks) {
    if (check.passed != check.expected_to_fail) continue;
    test.element = "failure";
    test.message =
        fmt::format("the check \"{}\" did not end as declared: {}", check.name, check.detail);
  }
  return test;
}

}  // namespace

std::string junit_text(const Record& record) {
  std::vector<Test> tests;
  std::map<std::string_view, std::size_t> places;
  for (const auto& result : record.cases) {
    places[result.id] = tests.size();
    tests.push_back(test_for(result));
  }
  for (const auto& verdict : record.verdicts) {
    if (places.try_emplace(verdict.id, tests.size()).second) tests.push_back({.id = verdict.id});
    add_verdict(tests[places[verdict.id]], verdict);
  }
  std::map<std::string, int> counts;
  for (const auto& test : tests) ++counts[test.element];
  // No case is to blame when, say, the evidence is weaker than --require.
  if (record.outcome && record.outcome->exit != 0 && counts["failure"] + counts["error"] == 0) {
    tests.push_back({.id = "gate",
                     .element = "error",
                     .message = record.outcome->headline,
                     .lines = record.outcome->problems});
    ++counts["error"];
  }

  const auto totals =
      fmt::format(R"(name="bench" tests="{}" failures="{}" errors="{}" skipped="{}")", tests.size(),
                  counts["failure"], counts["error"], counts["skipped"]);
  auto out = fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n <testsuite {0}>\n", totals);
  for (const auto& test : tests) {
    out += fmt::format(R"(  <testcase classname="{}" name="{}" time="{:.9f}">)",
                       as_xml(suite_of(test.id)), as_xml(test.id), test.seconds);
    if (!test.element.empty()) {
      out += fmt::format(R"(<{0} message="{1}">{2}</{0}>)", test.element, as_xml(test.message),
                         as_xml(fmt::format("{}", fmt::join(test.lines, "\n"))));
    }
    out += "</testcase>\n";
  }
  return out + " </testsuite>\n</testsuites>\n";
}

}  // namespace trainbench::inline output
