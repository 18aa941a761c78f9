#include <fstream>

#include <boost/algorithm/string.hpp>

#include "runners/cli/options.hpp"
#include "runners/kinds/uploads.hpp"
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
  auto protection = parse_protection(allowed);
  std::ifstream list(variable("TRAINBENCH_SUBSTITUTES"));
  for (std::string name, contents;
       protection && std::getline(list, name, '\0') && std::getline(list, contents, '\0');)
    protection->substitutes[name] = contents;
  return protection;
}

}  // namespace

int adapter_part(const Words& words) {
  Adapted adapted{.command = {.words = words},
                  .suite = variable("TRAINBENCH_SUITE"),
                  .name = variable("TRAINBENCH_CASE"),
                  .hook = fmt::format("{0}/hook:{0}", python_api_folder().string())};
  if (!variable(uploads_variable).empty()) adapted.command = adapted.with_hook();
  if (auto protection = inherited_protection())
    adapted.command.enclosure = [chosen = std::move(*protection)] { return chosen.enclosure(); };
  serve_adapted(adapted);
  return 0;
}

int deputy_part(const Words& words) {
  // The log's path names a process of the machine on which bench runs.
  if (!variable(uploads_variable).empty()) setenv(uploads_variable, "/dev/null", 1);
  return deputise(words, inherited_protection());
}

}  // namespace trainbench
