#include <boost/algorithm/string.hpp>

#include "runners/cli/options.hpp"
#include "runners/programs/adapter.hpp"
#include "runners/programs/deputy.hpp"
#include "runners/text/shell.hpp"
#include "runners/versions/installation.hpp"

namespace trainbench {
namespace {

std::optional<Protection> inherited_protection() {
  Words allowed;
  boost::split(allowed, variable("TRAINBENCH_WRITES"), boost::is_any_of("\n"));
  std::erase(allowed, "");
  return parse_protection(allowed);
}

}  // namespace

int adapter_part(const Words& words) {
  Adapted adapted{.command = {.words = words},
                  .suite = variable("TRAINBENCH_SUITE"),
                  .name = variable("TRAINBENCH_CASE"),
                  .hook = fmt::format("{0}/hook:{0}", python_api_folder().string())};
  if (auto protection = inherited_protection())
    adapted.command.enclosure = [chosen = std::move(*protection)] { return chosen.enclosure(); };
  serve_adapted(adapted);
  return 0;
}

int deputy_part(const Words& words) { return deputise(words, inherited_protection()); }

}  // namespace trainbench
