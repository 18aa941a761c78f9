#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <regex>
#include <set>

#include <boost/algorithm/string.hpp>

#include "runners/analysis/results/result_files.hpp"
#include "runners/engine/adapters/subject.hpp"
#include "runners/system/process/process.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr const char* short_repetitions =
    "--benchmark_min_time=0.003";  // Old releases take no unit.
constexpr std::int64_t most_repetitions = 10;
// This is Google Benchmark's own default, so it sees whatever a plain run of the program would.
constexpr const char* long_repetition = "--benchmark_min_time=0.5";
// Other work on the machine seldom slows every one of several long runs by this much.
constexpr double sign_of_a_rare_cost = 1.1;
constexpr int most_long_runs = 3;

// Google Benchmark may be built with any of three kinds of regular expression.
std::string matching_only(const std::string& name) {
  std::string pattern = "^";
  for (const char c : name) {
    const bool special = std::string_view(".[(){*+?|$").find(c) != std::string_view::npos;
    pattern += c == '^' || c == '\\' ? std::string{'\\', c}
               : c == '['            ? "\\["
               : special             ? std::string{'[', c, ']'}
                                     : std::string{c};
  }
  return pattern + "$";
}

class GbenchProgram : public Subject {
 public:
  explicit GbenchProgram(Command command) : command_(std::move(command)) {}

  std::vector<std::string> cases() override {
    auto listing = command_;
    listing.argv.emplace_back("--benchmark_list_tests=true");
    const auto finished = run_to_end(listing);
    if (!finished.ok)
      throw InputError("it does not list its benchmarks. Its last output:\n{}", finished.errors);
    if (std::ranges::any_of(finished.lines,
                            [](auto& line) { return line.starts_with("Benchmark  "); }))
      throw InputError(
          "it ran its benchmarks when asked to list them; pass its arguments on, with \"$@\"");
    // Lines that the program prints even when nothing matches are not benchmark names.
    listing.argv.emplace_back("--benchmark_filter=^$");
    const auto chatter = run_to_end(listing).lines;
    std::set<std::string> seen(chatter.begin(), chatter.end());
    std::vector<std::string> names;
    std::ranges::copy_if(finished.lines, std::back_inserter(names), [&](const std::string& line) {
      return !line.empty() && seen.insert(line).second;
    });
    if (names.empty()) throw InputError("it has no benchmark that its filter matches");
    return names;
  }

  // Short repetitions escape the machine's noise, but also a cost that comes on every thousandth
  // iteration. So a long run has to agree with them, or its mean is used in their place.
  Reply prepare(const std::string& name) override {
    auto reply = repeat(name, 1, short_repetitions);
    if (!reply.sample) return reply;
    if (sets_time()) return {.prepared = Prepared{}};
    double mean = std::numeric_limits<double>::infinity();
    for (int run = 0; run < most_long_runs; ++run) {
      auto whole = repeat(name, 1, long_repetition);
      if (!whole.sample) return whole;
      mean = std::min(mean, whole.sample->seconds);
      auto part = repeat(name, 3, short_repetitions);
      if (!part.sample) return part;
      if (mean <= sign_of_a_rare_cost * part.sample->seconds) return {.prepared = Prepared{}};
    }
    long_means_[name] = mean;
    return {.prepared = Prepared{}};
  }

  // A sample is its fastest repetition, so both sides need as many. They share the window.
  Reply sample(const std::string& name, std::int64_t steps) override {
    auto reply = repeat(name, std::min(steps, most_repetitions), short_repetitions);
    if (reply.sample && long_means_.contains(name)) reply.sample->seconds = long_means_.at(name);
    return reply;
  }

 private:
  [[nodiscard]] bool sets_time() const {
    return std::ranges::any_of(command_.argv,
                               [](auto& word) { return word.starts_with("--benchmark_min_time"); });
  }

  Reply repeat(const std::string& name, std::int64_t repetitions, const char* length) {
    const Descriptor memory(memfd_create("results", MFD_CLOEXEC));
    const auto results = fmt::format("/proc/{}/fd/{}", getpid(), memory.get());
    auto one = command_;
    if (!sets_time()) one.argv.emplace_back(length);
    one.argv.insert(one.argv.end(), {"--benchmark_filter=" + matching_only(name),
                                     fmt::format("--benchmark_repetitions={}", repetitions),
                                     "--benchmark_report_aggregates_only=false",
                                     "--benchmark_out_format=json", "--benchmark_out=" + results});
    timed_run(one);
    const auto text = read_file(results);
    auto cases = text.empty() ? std::vector<CaseResult>{} : parse_results(text).cases;
    if (cases.empty()) throw InputError("the program wrote no result for this benchmark");
    auto& result = cases.front();
    if (!result.seconds) return {.status = result.status, .message = result.message};
    Sample sample{.seconds = *result.seconds};
    for (const auto& repetition : result.launches)
      sample.seconds = std::min(sample.seconds, repetition.front());
    for (const auto& counter : result.series.all) {
      // A throughput counter repeats the time, so gating it would double the false alarms.
      sample.counters.push_back(
          {.name = counter.metric.name,
           .value = counter.value,
           .better = counter.better == Better::lower ? Better::lower : Better::neither});
    }
    return {.sample = std::move(sample)};
  }

  Command command_;
  std::map<std::string, double> long_means_;
};

fs::path found_on_path(const std::string& word, const fs::path& folder) {
  std::vector<std::string> places{folder};
  if (word.find('/') == std::string::npos)
    boost::split(places, variable("PATH"), boost::is_any_of(":"));
  for (const auto& place : places) {
    std::error_code absent;
    const auto path = fs::path(place) / word;
    if (fs::is_regular_file(path, absent) && access(path.c_str(), X_OK) == 0)
      return fs::canonical(path);
  }
  return {};
}

}  // namespace

fs::path executable_of(const Command& command) {
  const std::regex wrapper("(.*/)?(env|taskset|nice|ionice|numactl|chrt|setarch|stdbuf)");
  for (const auto& word : command.argv) {
    if (std::regex_match(word.substr(0, 1000), wrapper)) continue;
    auto path = found_on_path(word, command.folder);
    if (!path.empty() || &word == command.argv.data()) return path;
  }
  return {};
}

bool is_gbench_program(const Command& command) {
  if (std::ranges::any_of(command.argv,
                          [](auto& word) { return word.starts_with("--benchmark_"); }))
    return true;
  const auto path = executable_of(command);
  if (path.empty() || access(path.c_str(), R_OK) != 0) return false;
  // These strings come from the library's usage text, its shared main, and its entry point.
  bool found = false;
  std::string window;
  read_in_chunks(path, [&](std::string_view chunk) {
    constexpr std::size_t overlap = 64;
    window = window.substr(window.size() - std::min(window.size(), overlap)).append(chunk);
    found = found || window.find("[--benchmark_list_tests=") != std::string::npos ||
            window.find("libbenchmark_main.so") != std::string::npos ||
            window.find("9benchmark22RunSpecifiedBenchmarks") != std::string::npos;
  });
  return found && path != fs::canonical("/proc/self/exe");
}

std::unique_ptr<Subject> gbench_program(Command command) {
  return std::make_unique<GbenchProgram>(std::move(command));
}

}  // namespace trainbench::inline engine
