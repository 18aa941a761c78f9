#include <ranges>

#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/run/open.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline cli {

struct ListOptions {
  WorkerOptions worker;
  std::vector<std::string> suites;
  std::string scale;
  bool json = false;
};

namespace {

void print_suite(const Side& side, const SuiteSpec& suite, const std::string& scale) {
  const auto cases = expand(suite, scale);
  print_paragraph(fmt::format("{}: {}", suite.name, suite.question), 0, Tone::heading);
  for (const auto& axis : suite.axes) {
    print_paragraph(axis.choices.empty()
                        ? fmt::format("--axis {}=N", axis.name)
                        : fmt::format("--axis {}={}", axis.name, fmt::join(axis.choices, ",")),
                    2);
  }
  print_paragraph(fmt::format("--scale {}", fmt::join(std::views::keys(suite.scales), "|")), 2);
  print_paragraph(scale_of(suite, scale).note, 2);
  print_line("");
  Table table({{"cases at " + scale}, {""}});
  for (const auto& key : cases) {
    const auto result = blank_result(side, suite, key);
    table.add({result.id, result.label});
  }
  table.print();
}

}  // namespace

int list_command(const ListOptions& options) {
  const auto side = open_target(parse_target(options.worker));
  std::vector<SuiteSpec> suites;
  suites.reserve(options.suites.size());
  for (const auto& name : options.suites)
    suites.push_back(suite_named(side.handshake.suites, name));
  if (suites.empty()) suites = side.handshake.suites;
  const auto scale = options.scale.empty() ? usual_scale(side.origin.environment) : options.scale;

  if (options.json) {
    fmt::print("{}", catalogue_text(suites));
  } else if (!options.suites.empty()) {
    for (const auto& suite : suites) print_suite(side, suite, scale);
  } else {
    Table table({{"suite"}, {"cases at " + scale, true}, {"question"}});
    for (const auto& suite : suites) {
      const bool absent = options.scale.empty() && !suite.scales.contains(scale);
      table.add(
          {suite.name, absent ? "0" : std::to_string(expand(suite, scale).size()), suite.question});
    }
    table.print();
  }
  return 0;
}

void register_list(Registry& registry) {
  auto [app, o] =
      registry.add<ListOptions>("list", "List the suites, or one suite's cases", list_command);
  option(app, "--suite", "NAME", o.suites, "Show this suite's axes and cases")->delimiter(',');
  option(app, "--scale", "NAME", o.scale, "The scale whose cases are shown");
  option(app, "--worker", "COMMAND", o.worker.command, "Another worker than the bundled one");
  app.add_flag("--json", o.json, "Print the suites as JSON");
}

}  // namespace trainbench::inline cli
