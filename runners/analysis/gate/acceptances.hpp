// The files in baselines/accepted/, each of which lets one intended change through the gate.
//
// An acceptance counts only while the base lacks it, so it excuses nothing once it is merged. Each
// has a file of its own, so that two pull requests never conflict.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

inline constexpr const char* acceptances_folder = "accepted";

// With neither limit, it accepts that the metric or the case is gone, or that the training differs.
struct AcceptedChange {
  std::string id;
  std::string metric;                // The names are the same as in a policy.
  std::optional<double> ceiling;     // The metric may be worse than the base's by this factor.
  std::optional<double> most_value;  // This replaces the ceiling where the base's value is 0.
  std::string reason;
  std::string date;
  bool operator==(const AcceptedChange&) const = default;
};

// Returns what would let the record's regressions and lost cases pass.
std::vector<AcceptedChange> changes_to_accept(const Record& record);

// Returns the new file's path.
std::filesystem::path write_acceptance(const std::filesystem::path& baselines,
                                       const std::vector<AcceptedChange>& changes,
                                       const std::string& reason);

// Returns the acceptances that `baselines` has and `base` lacks. Throws InputError.
std::vector<AcceptedChange> acceptances_since(
    const std::filesystem::path& base, const std::filesystem::path& baselines,
    const std::function<bool(const std::filesystem::path&)>& may_count);

// Marks the verdict as accepted if one of these covers it.
void apply(const std::vector<AcceptedChange>& acceptances, Verdict& verdict);

}  // namespace trainbench::inline analysis
