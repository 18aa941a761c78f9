// How a worker describes its suites, and how that description expands into cases.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/protocol/readings.hpp"

namespace trainbench::inline schema {

inline constexpr std::size_t max_cases = 10'000;

using AxisValues = std::map<std::string, std::vector<std::string>>;

struct AxisSpec {
  std::string name;
  std::vector<std::string> choices;  // An axis of positive whole numbers has no choices.
  Settings labels;  // Maps a choice to a label, such as "deliberately bad: the reported loop".
  bool process_wide = false;  // Each value needs a process of its own.
  bool verbatim = false;  // The choices are free text, and appear in an id without the axis name.
};

struct ScaleSpec {
  AxisValues values;
  std::vector<Settings> omit;  // They run only if the user names one of their axes.
  Settings sizes;
  std::string note;
  // `bench` decides how hard to measure, so that every kind of worker gets the same. `effort` names
  // one of its levels, and any of the next three fields that is above 0 overrides it.
  std::string effort;
  std::int64_t launches = 0;  // This applies where there is no old code to take turns with.
  double window_seconds = 0;  // A sample takes enough steps to last about this long.
  double launch_seconds = 0;  // A case takes as many rounds as fit in this, from 1 to 12.
  bool time_gated = true;
};

// A published result. The text names its hardware, and there is a ratio if it gave both times.
struct Reported {
  std::optional<double> ratio;
  std::string text;
};

struct Contrast {
  std::string subject;
  std::string reference;
  std::optional<double> ratio;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<Reported> reported;
};

// Pairs every case that matches `subject` with the case that differs from it only by `reference`,
// or, for a sweep, by having the next smaller value of that axis.
struct ContrastSpec {
  Settings subject;
  Settings reference;
  std::string sweep;
  std::optional<Reported> reported;
  Settings reported_for;  // `reported` applies only to subjects that match this.
};

enum class Sampling {
  windows,  // Any window of steps is like any other.
  stretch,  // Steps differ, so every launch covers the same ones, and the process may end.
  fastest,  // Windows are alike, and only the fastest of each launch counts.
};
constexpr auto names_of(Sampling) { return std::array{"windows", "stretch", "fastest"}; }

struct SuiteSpec {
  std::string name;
  std::string question;
  std::int64_t version = 1;
  std::string timed;
  bool uses_data = false;
  bool may_run_out_of_memory = false;
  std::vector<AxisSpec> axes;
  std::map<std::string, ScaleSpec> scales;
  std::vector<ContrastSpec> contrasts;
  Sampling sampling = Sampling::windows;
};

bool matches(const Settings& axes, const Settings& pattern);
std::string case_id(const SuiteSpec& suite, const Settings& axes);
const ScaleSpec& scale_of(const SuiteSpec& suite, const std::string& scale);
const SuiteSpec& suite_named(const std::vector<SuiteSpec>& suites, const std::string& name);

// Parses arguments of the form NAME=V1,V2.
AxisValues parse_axes(const std::vector<std::string>& arguments);

// Refuses an axis that none of the suites has, and a value that none of them takes.
void check_axes(const std::vector<SuiteSpec>& suites, const AxisValues& chosen);

// Returns the cases of a scale, with `chosen` replacing the values of the axes that it names.
std::vector<CaseKey> expand(const SuiteSpec& suite, const std::string& scale,
                            const AxisValues& chosen = {});

// Returns the contrasts whose two sides are both among `cases`, with no ratio yet.
std::vector<Contrast> contrasts_among(const SuiteSpec& suite, const std::vector<CaseKey>& cases);

}  // namespace trainbench::inline schema
