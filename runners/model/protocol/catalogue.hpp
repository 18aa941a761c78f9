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
  std::vector<std::string> choices;  // empty for an axis of positive whole numbers
  Settings labels;                   // by choice, as "deliberately bad: the reported loop"
  bool process_wide = false;         // each value needs a process of its own
  bool verbatim = false;  // its choices are any text, and stand in an id without its name
};

struct ScaleSpec {
  AxisValues values;
  std::vector<Settings> omit;  // combinations left out unless the user names one of their axes
  Settings sizes;
  std::string note;
  // `bench` decides how hard to measure, so that every kind of worker gets the same. This names
  // one of its levels, and a figure below that is above 0 replaces that level's.
  std::string effort;
  std::int64_t launches = 0;  // where there is no old code to take turns with
  double window_seconds = 0;  // a sample takes enough steps to last about this long
  double launch_seconds = 0;  // a case takes as many rounds as fit in this, from 1 to 12
  bool time_gated = true;
};

// A public report's figure: words that name its hardware, and a ratio where it gave both times.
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
  Settings reported_for;  // the reported figure applies only to subjects that match this
};

enum class Sampling {
  windows,  // any window of steps is like any other
  stretch,  // steps differ, so every launch covers the same ones, and the process may end
  fastest,  // as windows, and a launch counts only its fastest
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

// The cases of a scale, with `chosen` replacing the values of the axes that it names.
std::vector<CaseKey> expand(const SuiteSpec& suite, const std::string& scale,
                            const AxisValues& chosen = {});

// The contrasts whose two sides are both among `cases`, with no ratio yet.
std::vector<Contrast> contrasts_among(const SuiteSpec& suite, const std::vector<CaseKey>& cases);

}  // namespace trainbench::inline schema
