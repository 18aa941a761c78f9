#include "runners/model/record/measurement.hpp"

#include <algorithm>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {

std::int64_t steps_covered(const Measurement& measurement) {
  if (measurement.coverage) return measurement.coverage->steps();
  return measurement.counted ? 0 : steps_counted(measurement).steps;
}

// A record that does not name them counted the steps of its profile, and timed the same ones.
StepRange steps_counted(const Measurement& measurement) {
  const auto& profile = measurement.profile;
  if (measurement.counted || !profile || !profile->coverage)
    return measurement.counted.value_or(StepRange{});
  return {.first = profile->coverage->first, .steps = profile->coverage->steps()};
}

bool omits(const Measurement& measurement, Omission omission) {
  return std::ranges::count(measurement.omitted, omission) > 0;
}

std::string omissions_text(const Measurement& measurement) {
  const std::array words{fmt::format("every step after step {}", steps_covered(measurement) + 1),
                         std::string("its checks"), std::string("its counts"),
                         std::string("part of its training check")};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (omits(measurement, static_cast<Omission>(i))) parts.push_back(words.at(i));
  }
  return parts.empty() ? "" : fmt::format("the budget left out {}", fmt::join(parts, " and "));
}

std::vector<double> values_of(const Measurement& measurement, double Work::* count) {
  if (!measurement.work) return {};
  std::vector values{(*measurement.work).*count};
  for (const auto& work : measurement.recounts) values.push_back(work.*count);
  return values;
}

bool has_failed(const Measurement& measurement) {
  return measurement.status != Status::ok && measurement.status != Status::skipped &&
         !measurement.declared;
}

std::string checksum_of(const Launches& launches) {
  // Only nine digits are hashed, so that a tool which rewrites the JSON with fewer than 17 does not
  // break the checksum.
  return digest(fmt::format("{:::.9g}", launches));
}

}  // namespace trainbench::inline schema
