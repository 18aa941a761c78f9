#include "runners/engine/schedule/joint_reply.hpp"

#include <algorithm>

#include "runners/model/record/ranks.hpp"

namespace trainbench::inline engine {
namespace {

void take_largest(Work& most, const Work& work) {
  for (const auto count :
       {&Work::ops, &Work::flops, &Work::host_reads, &Work::allocated_bytes, &Work::peak_bytes}) {
    most.*count = std::max(most.*count, work.*count);
  }
  most.fused_flops = std::max(most.fused_flops, work.fused_flops);
}

// While one rank saves or evaluates the others only wait, so the one that does most has the
// segments.
std::optional<JobProgress> joint_job(const std::optional<JobProgress>& one,
                                     const std::optional<JobProgress>& other) {
  if (!one || !other) return one ? one : other;
  const auto marked = [](const JobProgress& job) {
    double seconds = 0;
    for (const auto& segment : job.segments) {
      const auto kind = segment.kind;
      if (kind == SegmentKind::compile || kind == SegmentKind::evaluation ||
          kind == SegmentKind::checkpoint)
        seconds += segment.seconds;
    }
    return seconds;
  };
  auto job = marked(*other) > marked(*one) ? *other : *one;
  for (const auto bytes :
       {&JobProgress::resident_bytes, &JobProgress::peak_bytes, &JobProgress::peak_device_bytes})
    job.*bytes = std::max((*one).*bytes, (*other).*bytes);
  job.inputs = one->inputs + other->inputs;
  return job;
}

void add_rank(Reply& all, Reply& one) {
  std::ranges::move(one.loaded, std::back_inserter(all.loaded));
  std::ranges::move(one.ranks, std::back_inserter(all.ranks));
  if (all.handshake && one.handshake)
    std::ranges::move(one.handshake->files, std::back_inserter(all.handshake->files));
  if (all.work && one.work) take_largest(*all.work, *one.work);
  if (one.samples) all.samples = all.samples.value_or(0) + *one.samples;
  if (one.tokens) all.tokens = all.tokens.value_or(0) + *one.tokens;
  if (one.training && !divergence_of(*one.training).empty()) all.training = one.training;
  if (all.prepared && one.prepared) {
    for (const auto figure : {&Prepared::setup_seconds, &Prepared::device_fill})
      *all.prepared.*figure = std::max(*all.prepared.*figure, *one.prepared.*figure);
  }
  if (!all.sample || !one.sample) return;
  // A rank that has ended cannot be asked again, so neither can the job.
  const auto standing = [](const Sample& sample) {
    const auto coverage = sample.coverage.value_or(Coverage{.mean_seconds = sample.seconds});
    return std::pair(coverage.ended, coverage.mean_seconds);
  };
  const auto job = joint_job(all.sample->job, one.sample->job);
  if (standing(*one.sample) > standing(*all.sample)) all.sample = one.sample;
  all.sample->job = job;
}

}  // namespace

Reply joint_reply(std::vector<Reply> replies) {
  if (replies.size() == 1) return replies.front();
  for (std::size_t rank = 0; rank < replies.size(); ++rank) {
    auto& reply = replies[rank];
    if (reply.profile) reply.profile->rank = rank;
    if (!reply.message.empty()) reply.message = fmt::format("rank {}: {}", rank, reply.message);
    if (reply.status != Status::ok) return reply;
  }
  auto all = replies.front();
  for (std::size_t rank = 1; rank < replies.size(); ++rank) add_rank(all, replies[rank]);
  if (all.handshake) all.handshake->environment.details["ranks"] = std::to_string(replies.size());
  if (all.profile && !all.ranks.empty()) {
    // If no rank is clearly late, the profile of the one with the most FLOPs is the most useful.
    const auto lag = lag_among(all.ranks);
    const auto& late = replies.at(
        lag ? lag->late->rank : std::ranges::max_element(all.ranks, {}, &Rank::flops)->rank);
    if (late.profile) all.profile = late.profile;
    all.message = late.message;
  }
  return all;
}

}  // namespace trainbench::inline engine
