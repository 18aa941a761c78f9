#include "runners/model/record/coverage.hpp"

#include <algorithm>

#include "runners/system/text/units.hpp"

namespace trainbench::inline schema {
namespace {

std::string joined(std::vector<std::string> parts, std::string_view conjunction) {
  if (parts.size() == 1) return parts.front();
  const auto last = parts.back();
  parts.pop_back();
  return fmt::format("{} {} {}", fmt::join(parts, ", "), conjunction, last);
}

std::vector<std::string> unreached_in(const Measurement& result) {
  std::vector<std::string> parts;
  for (const auto kind : {SegmentKind::evaluation, SegmentKind::checkpoint}) {
    if (result.job.segment(kind).count == 0)
      parts.emplace_back(kind == SegmentKind::evaluation ? "an evaluation" : "a checkpoint");
  }
  parts.emplace_back("the job's end");
  return parts;
}

}  // namespace

std::string job_coverage_text(const Measurement& result) {
  if (result.job.segments.empty() || result.status != Status::ok) return {};
  std::vector<std::string> parts{"set-up", counted(steps_covered(result), "step")};
  for (const auto kind : {SegmentKind::evaluation, SegmentKind::checkpoint}) {
    if (const auto count = result.job.segment(kind).count; count > 0)
      parts.push_back(counted(count, enum_name(kind)));
  }
  if (has_ended(result)) return "the whole job: " + joined(parts, "and");
  const auto share = result.job.share.value_or(0);
  return fmt::format("{}{}, and did not reach {}", joined(parts, "and"),
                     share >= 0.01 ? ", about " + format_percentage(share) + " of the job" : "",
                     joined(unreached_in(result), "or"));
}

std::string job_headline(const Record& record) {
  std::vector<const CaseResult*> jobs;
  std::string text;
  for (const auto& result : record.cases) {
    if (!job_coverage_text(result).empty()) jobs.push_back(&result);
    if (result.training_verdict && result.training_verdict->loss_rises)
      text += fmt::format(" In {}, the loss rises, and it used to fall.", result.id);
  }
  if (jobs.empty()) return text;
  if (jobs.size() == 1) return fmt::format("{} It covered {}.", text, job_coverage_text(*jobs[0]));
  const auto whole = std::ranges::count_if(jobs, [](const auto* job) { return has_ended(*job); });
  if (whole == std::ssize(jobs)) return fmt::format("{} It covered {} whole jobs.", text, whole);
  return fmt::format("{} It did not reach the end of {} of the {} jobs.", text,
                     std::ssize(jobs) - whole, jobs.size());
}

}  // namespace trainbench::inline schema
