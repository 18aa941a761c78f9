// What a worker reports, in the form that the protocol and the record share.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

using Settings = std::map<std::string, std::string>;

enum class Status { ok, skipped, invalid, out_of_memory, timeout, error };
enum class Better { neither, higher, lower };

constexpr auto names_of(Status) {
  return std::array{"ok", "skipped", "invalid", "out_of_memory", "timeout", "error"};
}
constexpr auto names_of(Better) { return std::array{"neither", "higher", "lower"}; }

struct Environment {
  std::string device;
  std::string machine;
  std::string worker;  // Counts are comparable only within one kind of worker.
  std::string libtorch;
  std::int64_t threads = 0;
  Settings details;  // Anything else that affects timings goes here.
};

// What a worker needs to build a case. Renaming a baseline's case leaves its key as it was.
struct CaseKey {
  std::string suite;
  std::string scale;
  Settings axes;
  auto operator<=>(const CaseKey&) const = default;
};

struct CheckResult {
  std::string name;
  bool passed = false;
  bool expected_to_fail = false;
  std::string detail;
};

// A metric of the workload's own, such as accuracy, which is read after each sample.
struct Counter {
  std::string name;
  double value = 0;
  Better better = Better::neither;
  std::optional<double> threshold;
};

struct DeviceMemory {
  double peak_allocated_bytes = 0;
  double peak_reserved_bytes = 0;
};

std::string device_type(const Environment& environment);
Settings flatten(const Environment& environment);

// Returns a line for each setting that differs, such as "libtorch: 2.10.0 -> 2.14.1".
std::vector<std::string> differences(const Settings& before, const Settings& after);
// Returns the names that both have, but with different values.
std::vector<std::string> conflicts(const Settings& one, const Settings& other);

}  // namespace trainbench::inline schema
