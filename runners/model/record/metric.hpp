// The things that the gate judges about a case.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "runners/model/protocol/profile.hpp"
#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

enum class MetricKind {
  presence,  // The case must be there, run, and be the same workload.
  time,
  count,    // Each is a row of `counts`.
  counter,  // The workload reports these itself.
  check,
  figure,    // Each is a row of `derived_metrics`.
  training,  // Both sides should train the same.
};
constexpr auto names_of(MetricKind) {
  return std::array{"presence", "time", "count", "counter", "check", "figure", "training"};
}

struct Metric {
  MetricKind kind = MetricKind::time;
  std::string name = "time";  // Presence has this name too, because readers of format 1 expect it.

  static Metric presence() { return {.kind = MetricKind::presence}; }

  // A case's leading verdict is on time, or on presence where there is no time to judge.
  [[nodiscard]] bool leads() const {
    return kind == MetricKind::presence || kind == MetricKind::time;
  }
  [[nodiscard]] std::string name_in_policy() const {
    return kind == MetricKind::presence ? "presence" : name;
  }
  [[nodiscard]] std::string format(double value) const;  // The text includes the unit.
};

// A count of a step's work. Lower is better for all of them.
struct Count {
  enum class Role {
    effort,  // It matters through time alone, so paired timing can excuse it.
    stall,   // It may cost nothing here and much on a GPU, so any increase counts.
    memory,  // It holds for one machine, and need not repeat exactly.
  };

  const char* name;
  double Work::* value;
  Role role;
  double slack = 0;         // A difference this small is ignored.
  bool never_zero = false;  // If set, a value of 0 means that it was not counted.
};

inline constexpr std::array counts{
    Count{.name = "host_reads", .value = &Work::host_reads, .role = Count::Role::stall},
    Count{.name = "flops", .value = &Work::flops, .role = Count::Role::effort},
    Count{.name = "ops", .value = &Work::ops, .role = Count::Role::effort, .never_zero = true},
    Count{.name = "peak_bytes",
          .value = &Work::peak_bytes,
          .role = Count::Role::memory,
          .slack = 1 << 20,
          .never_zero = true}};

// Returns the kind that a name has unless a record says otherwise.
MetricKind usual_kind(std::string_view name);

}  // namespace trainbench::inline schema
