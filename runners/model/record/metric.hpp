// The things that the gate judges about a case.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "runners/model/protocol/profile.hpp"
#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

enum class MetricKind {
  presence,  // whether the case is there, runs and is the same workload
  time,
  count,    // a row of `counts`
  counter,  // a figure of the workload's own
  check,
  figure,    // a row of `derived_metrics`
  training,  // whether it learns the same
};
constexpr auto names_of(MetricKind) {
  return std::array{"presence", "time", "count", "counter", "check", "figure", "training"};
}

struct Metric {
  MetricKind kind = MetricKind::time;
  std::string name = "time";  // also for presence, which readers of format 1 look for under it

  static Metric presence() { return {.kind = MetricKind::presence}; }

  // The time, or what stands in its place where there is none to judge.
  [[nodiscard]] bool leads() const {
    return kind == MetricKind::presence || kind == MetricKind::time;
  }
  [[nodiscard]] std::string name_in_policy() const {
    return kind == MetricKind::presence ? "presence" : name;
  }
  [[nodiscard]] std::string format(double value) const;  // with its unit
};

// A figure of a step's work. Lower is better for all of them.
struct Count {
  enum class Role {
    effort,  // matters through time alone, so paired timing can excuse it
    stall,   // may cost nothing here and much on a GPU, so any increase counts
    memory,  // holds for one machine, and need not repeat exactly
  };

  const char* name;
  double Work::* value;
  Role role;
  double slack = 0;         // a difference this small is none
  bool never_zero = false;  // so 0 says that it was not counted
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

// The kind that a name has unless a record says otherwise.
MetricKind usual_kind(std::string_view name);

}  // namespace trainbench::inline schema
