#include "runners/model/record/job.hpp"

#include <algorithm>

namespace trainbench::inline schema {

Segment Job::segment(SegmentKind kind) const {
  const auto found = std::ranges::find(segments, kind, &Segment::kind);
  if (found != segments.end()) return *found;
  return {.kind = kind,
          .launches = std::vector<double>(segments.empty() ? 0 : segments.front().launches.size())};
}

double Job::seconds() const {
  double total = 0;
  for (const auto& one : segments) total += one.seconds;
  return total;
}

void Job::add_launch(const JobProgress& progress) {
  std::vector<Segment> joined;
  for (std::size_t number = 0; number < names_of(SegmentKind{}).size(); ++number) {
    auto one = segment(static_cast<SegmentKind>(number));
    const auto now = std::ranges::find(progress.segments, one.kind, &Segment::kind);
    if (now != progress.segments.end()) one.count = now->count;
    one.launches.push_back(one.seconds = now == progress.segments.end() ? 0 : now->seconds);
    if (one.count > 0) joined.push_back(std::move(one));
  }
  segments = std::move(joined);
  unreached = progress.unreached;
  share = progress.share;
  inputs = progress.inputs;
  loader_starts = progress.loader_starts;
}

}  // namespace trainbench::inline schema
