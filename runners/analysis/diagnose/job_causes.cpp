#include "runners/analysis/diagnose/job_causes.hpp"

#include <algorithm>
#include <regex>

#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/model/record/coverage.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

using JobLines = std::vector<JobLine>;

constexpr double seconds_that_matter = 1;

struct SegmentRule {
  SegmentKind segment;
  FindingKind kind;
  const char* remedy;
};

constexpr std::array segment_rules{
    SegmentRule{SegmentKind::setup, FindingKind::slow_start,
                "Cache what this line builds, or build it only when it is needed."},
    SegmentRule{SegmentKind::compile, FindingKind::slow_start,
                "Keep the compiler's cache between jobs, compile one block that repeats, or do not "
                "compile so short a job."},
    SegmentRule{SegmentKind::evaluation, FindingKind::evaluation_in_step,
                "Evaluate less often, on fewer examples, or in larger batches."},
    SegmentRule{SegmentKind::checkpoint, FindingKind::file_writes,
                "Save less often, save less, or save in the background."},
    SegmentRule{SegmentKind::other, FindingKind::slow_line,
                "Do this work once, less often, or in the background."}};

bool recurs(SegmentKind kind) {
  return kind != SegmentKind::setup && kind != SegmentKind::compile &&
         kind != SegmentKind::shutdown;
}

double loop_seconds(const Job& job) {
  double sum = 0;
  for (const auto& segment : job.segments) sum += recurs(segment.kind) ? segment.seconds : 0;
  return sum;
}

// A job of unknown length is taken to be so long that only its loop counts.
double share_of_job(const Measurement& result, SegmentKind kind, double seconds) {
  const auto length = job_length(result);
  if (!recurs(kind)) return length ? seconds / length->seconds : 0;
  return seconds / loop_seconds(result.job) * (length ? length->loop_seconds / length->seconds : 1);
}

JobLines lines_of_segment(const Job& job, SegmentKind kind) {
  auto lines = job.lines;
  std::erase_if(lines, [&](const JobLine& line) { return line.segment != kind; });
  return lines;
}

bool has_line(const JobLines& lines, const std::string& location) {
  return std::ranges::count(lines, location, &JobLine::location) > 0;
}

// Every job imports its libraries and takes a first step, so those lines are left out. PyTorch
// imports its compiler when the first optimizer is made.
JobLines own_setup_lines(const Job& job) {
  static const std::regex imports(R"(^\s*(import|from)\s|optim\.|Adam|SGD|torch\.compile)");
  const auto all = lines_of_segment(job, SegmentKind::setup);
  const auto in_steps = lines_of_segment(job, SegmentKind::steps);
  auto own = all;
  for (const auto& usual : all) {
    if (!std::regex_search(usual.source, imports)) continue;
    for (auto& line : own) {
      if (line.location == usual.location || std::ranges::count(usual.callers, line.location) > 0)
        line.seconds -= usual.seconds;
    }
  }
  std::erase_if(own, [&](const JobLine& line) { return has_line(in_steps, line.location); });
  return own;
}

// A sampler cannot tell other work from the steps around it. Its line is one that takes about as
// long as the segment, and that a usual step does not spend its time in.
JobLines lines_of_other_work(const CaseResult& result, double seconds) {
  const auto operators = result.profile ? result.profile->operators : std::vector<Operator>{};
  auto lines = lines_of_segment(result.job, SegmentKind::steps);
  std::erase_if(lines, [&](const JobLine& line) {
    return line.seconds < 0.7 * seconds || line.seconds > 1.5 * seconds ||
           std::ranges::any_of(operators, [&](const Operator& row) {
             return row.location == line.location && (row.flops > 0 || row.phase == "optimizer");
           });
  });
  return lines;
}

// A line is charged with all that it calls, so this takes the deepest that holds most of the time.
std::optional<JobLine> deepest_costly(const JobLines& lines) {
  if (lines.empty()) return std::nullopt;
  const double most = std::ranges::max(lines, {}, &JobLine::seconds).seconds;
  return std::ranges::max(lines, {}, [&](const JobLine& line) {
    return std::tuple(line.seconds >= 0.8 * most, line.callers.size(), line.seconds);
  });
}

std::string evidence_of(const Segment& segment, double seconds) {
  const auto took = format_seconds(seconds);
  if (segment.kind == SegmentKind::setup)
    return fmt::format("this line takes {} of the {} before the first step ends", took,
                       format_seconds(segment.seconds));
  if (segment.kind == SegmentKind::compile) return "compiling takes " + took;
  return fmt::format("{} takes {} each time, and came {}", metrics::of_segment(segment.kind).words,
                     format_seconds(seconds / static_cast<double>(segment.count)),
                     counted(segment.count, "time"));
}

// The profiled steps may have held an evaluation or a checkpoint, and then have a finding for it.
bool is_about(const Finding& known, const SegmentRule& rule, const JobLines& lines) {
  if (rule.segment == SegmentKind::compile) return known.kind == FindingKind::recompilation;
  if (rule.segment == SegmentKind::setup) return false;
  if (!lines.empty()) return has_line(lines, known.location);
  return rule.segment != SegmentKind::other && known.kind == rule.kind;
}

bool is_growth(const JobCause& cause) {
  const auto& kind = cause.finding.kind;
  return kind == FindingKind::growing_step || kind == FindingKind::graph_kept ||
         kind == FindingKind::growing_memory;
}

void add_segment(std::vector<JobCause>& causes, const CaseResult& result, const SegmentRule& rule) {
  const auto segment = result.job.segment(rule.segment);
  const bool at_start = rule.segment == SegmentKind::setup;
  const auto lines = at_start ? own_setup_lines(result.job)
                     : rule.segment == SegmentKind::other
                         ? lines_of_other_work(result, segment.seconds)
                         : lines_of_segment(result.job, rule.segment);
  const auto line = deepest_costly(lines).value_or(JobLine{});
  const double seconds = at_start ? std::min(line.seconds, segment.seconds) : segment.seconds;
  const double share = share_of_job(result, rule.segment, seconds);
  if (share < worthwhile || seconds < seconds_that_matter) return;
  JobCause cause{.finding = {.id = result.id,
                             .kind = rule.kind,
                             .message = evidence_of(segment, seconds),
                             .share = share,
                             .remedy = rule.remedy,
                             .location = line.location,
                             .source = line.source},
                 .job_share = share,
                 .is_a_segment = true};
  if (rule.segment == SegmentKind::other && result.job.loader_starts > segment.count) {
    cause.finding.kind = FindingKind::data_stall;
    cause.finding.remedy = "Make the loader once, with persistent_workers=True.";
  }
  std::erase_if(causes, [&](const JobCause& known) {
    return known.finding.kind == FindingKind::compute_bound ||
           (at_start && known.finding.kind == FindingKind::slow_start);
  });
  const auto known = std::ranges::find_if(causes, [&](const JobCause& one) {
    return !one.is_a_segment && is_about(one.finding, rule, lines);
  });
  if (known != causes.end()) {
    if (is_growth(*known) || known->job_share >= share) return;
    cause = {.finding = known->finding, .job_share = share};
    causes.erase(known);
  }
  const auto smaller = [&](const JobCause& one) {
    return !is_growth(one) && one.job_share < share;
  };
  causes.insert(std::ranges::find_if(causes, smaller), std::move(cause));
}

}  // namespace

std::optional<JobLength> job_length(const Measurement& result) {
  const auto& job = result.job;
  const double done = result.job_steps > 0 ? 1 : job.share.value_or(0);
  if (job.segments.empty() || done <= 0) return std::nullopt;
  const double loop = loop_seconds(job);
  return JobLength{.loop_seconds = loop / done,
                   .seconds = job.seconds() - loop + loop / done,
                   .steps = static_cast<double>(job.segment(SegmentKind::steps).count) / done};
}

std::vector<JobCause> job_causes(const CaseResult& result) {
  std::vector<JobCause> causes;
  for (auto& finding : find_causes(result)) causes.push_back({.finding = std::move(finding)});
  if (loop_seconds(result.job) <= 0) return causes;
  const double steps =
      share_of_job(result, SegmentKind::steps, result.job.segment(SegmentKind::steps).seconds);
  for (auto& [finding, job_share, is_a_segment] : causes) {
    is_a_segment = finding.kind == FindingKind::slow_start;
    job_share = finding.share * (is_a_segment ? 1 : steps);
  }
  std::ranges::stable_sort(causes, std::greater{}, [&](const JobCause& one) {
    return is_growth(one) ? 2 : weight_of(one.finding) * (one.is_a_segment ? 1 : steps);
  });
  for (const auto& rule : segment_rules) add_segment(causes, result, rule);
  return causes;
}

std::vector<std::string> job_summary(const Measurement& result) {
  const auto& job = result.job;
  if (job.segments.empty() || result.status != Status::ok) return {};
  // Under `explain --script`, the case's own coverage is that of its profile.
  const Coverage followed{
      .first = 1, .last = job.segment(SegmentKind::steps).count, .ended = result.job_steps > 0};
  std::vector<std::string> parts;
  parts.reserve(job.segments.size());
  for (const auto& segment : job.segments) {
    parts.push_back(fmt::format("{} {}", metrics::of_segment(segment.kind).words,
                                format_seconds(segment.seconds)));
  }
  std::vector lines{
      fmt::format("It covered {}.", job_coverage_text({.coverage = followed, .job = job})),
      fmt::format("That took {}: {}.", format_seconds(job.seconds()), fmt::join(parts, ", "))};
  if (!job_length(result))
    lines.emplace_back("The job's length is unknown, so its shares leave out what happens once.");
  return lines;
}

}  // namespace trainbench::inline analysis
