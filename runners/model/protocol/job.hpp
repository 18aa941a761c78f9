// What a script reports about its whole job, beyond the time of a step.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runners/system/text/names.hpp"

namespace trainbench::inline schema {

enum class SegmentKind { setup, compile, steps, evaluation, checkpoint, other, shutdown };
constexpr auto names_of(SegmentKind) {
  return std::array{"setup", "compile", "steps", "evaluation", "checkpoint", "other", "shutdown"};
}

// All the time that a job has spent on one kind of work. No moment belongs to two segments.
struct Segment {
  SegmentKind kind = SegmentKind::steps;
  std::int64_t count = 0;
  double seconds = 0;            // A record has the median over launches.
  std::vector<double> launches;  // Only a record has these.
};

// What one of the user's lines cost within a segment, with everything that it called.
struct JobLine {
  SegmentKind segment = SegmentKind::steps;
  std::string location;
  std::string source;
  std::vector<std::string> callers;  // The nearest comes first.
  double seconds = 0;
  double bytes = 0;  // The peak memory of the host and the device rose by this much.
};

// Every figure covers the launch so far.
struct JobProgress {
  std::vector<Segment> segments;  // A kind that has not occurred is left out.
  double started = 0;             // The agent started at this second of the monotonic clock.
  double resident_bytes = 0;
  double peak_bytes = 0;
  double peak_device_bytes = 0;
  std::int64_t inputs = 0;  // It has taken this many steps in an environment, as in RL.
  std::int64_t loader_starts = 0;
  std::vector<JobLine> lines;  // Only a launch that samples its stack has these.
  // These two are guesses from the script's source.
  std::vector<SegmentKind> unreached;
  std::optional<double> share;  // This share of its loop is done.
};

}  // namespace trainbench::inline schema
