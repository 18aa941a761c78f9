#include "runners/engine/bisect/environment_diff.hpp"

#include <algorithm>

#include "runners/analysis/gate/judge.hpp"
#include "runners/engine/checkout/fingerprint.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline engine {

std::vector<std::string> changes_outside_the_code(const Record& then, const Record& head) {
  std::vector<std::string> sentences;
  const auto say = [&](std::string_view lead, const std::vector<std::string>& changes) {
    const auto sentence = fmt::format("{}: {}.", lead, fmt::join(changes, "; "));
    if (!changes.empty() && std::ranges::count(sentences, sentence) == 0)
      sentences.push_back(sentence);
  };
  const auto references = references_in(then);
  std::vector<std::string> times;
  for (const auto& result : head.cases) {
    const auto found = references.find(result.id);
    if (found == references.end()) continue;
    const auto& [before, origin, live] = found->second;
    const auto& now = head.origins.at(result.origin);
    say("A dependency has changed since the baseline", changed_packages(origin, now));
    say("The machine or its libraries have changed since the baseline",
        differences(flatten(origin.environment), flatten(now.environment)));
    say("A file on the command line has changed since the baseline",
        conflicts(origin.inputs, now.inputs));
    if (before.seconds && result.seconds && times.size() < 3) {
      times.push_back(fmt::format("{} took {} a step in the baseline, and takes {} today",
                                  result.id, format_seconds(*before.seconds),
                                  format_seconds(*result.seconds)));
    }
  }
  if (times.empty()) {
    return {"There is no baseline to say what the machine and the packages were like before."};
  }
  if (sentences.empty()) {
    sentences.emplace_back(
        "The packages and the machine's description are as in the baseline. That leaves the "
        "machine's state, such as its load or its clocks, and data that git does not hold.");
  }
  sentences.push_back(fmt::format("{}.", fmt::join(times, "; ")));
  return sentences;
}

}  // namespace trainbench::inline engine
