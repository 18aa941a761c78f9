#include "runners/engine/schedule/effort.hpp"

#include <map>
#include <ranges>

#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

using namespace std::chrono_literals;

struct Level {
  double window_seconds;
  double launch_seconds;
};

// Smoke only shows that a suite works. A GPU needs longer windows to reach its steady clocks.
const std::map<std::string, Level> levels{
    {"smoke", {.window_seconds = 0.005, .launch_seconds = 0.03}},
    {"quick", {.window_seconds = 0.02, .launch_seconds = 0.5}},
    {"nightly", {.window_seconds = 0.1, .launch_seconds = 0.7}},
    {"full", {.window_seconds = 0.2, .launch_seconds = 2}}};

}  // namespace

void fill_default_durations(SuiteSpec& suite) {
  for (auto& [name, scale] : suite.scales) {
    const auto found = levels.find(scale.effort.empty() ? "quick" : scale.effort);
    if (found == levels.end()) {
      throw InputError("a scale's effort is one of {}; {} of suite {} has '{}'",
                       fmt::join(std::views::keys(levels), ", "), name, suite.name, scale.effort);
    }
    const auto& level = found->second;
    if (scale.window_seconds <= 0) scale.window_seconds = level.window_seconds;
    if (scale.launch_seconds <= 0) scale.launch_seconds = level.launch_seconds;
  }
}

Seconds usual_budget(const SuiteSpec& suite, const std::string& scale, std::size_t cases) {
  const bool brief = suite.sampling == Sampling::windows && (scale == "smoke" || scale == "quick");
  return Seconds(brief ? 50s : 5min) * weight_of(cases);
}

double weight_of(std::size_t cases) { return std::max(1.0, static_cast<double>(cases) / 12); }

}  // namespace trainbench::inline engine
