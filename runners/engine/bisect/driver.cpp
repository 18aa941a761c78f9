#include "runners/engine/bisect/driver.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <boost/algorithm/string.hpp>

#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/job_difference.hpp"
#include "runners/analysis/diagnose/slowed_line.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/analysis/gate/policy.hpp"
#include "runners/engine/checkout/rewrites.hpp"
#include "runners/engine/run/project_thresholds.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::size_t failures_shown = 5;
// The start of a job stands for all of it if it shows this share of the regression.
constexpr double share_that_shows = 0.75;

// The first line says what happened, and the last two usually hold the program's own error.
std::string in_brief(const std::string& reason) {
  std::vector<std::string> lines;
  boost::split(lines, abbreviate_home(reason), boost::is_any_of("\n"));
  std::erase_if(lines, [](const std::string& line) { return boost::trim_copy(line).empty(); });
  if (lines.size() > 3) lines.erase(lines.begin() + 1, lines.end() - 2);
  return fmt::format("{:.200}", fmt::join(lines, " | "));
}

void note_failed_ends(const Record& ends, Bisection& found) {
  std::set<std::string> said;
  const auto note = [&](const Measurement& end, const char* name, const char* flag) {
    if (!has_failed(end) || !said.insert(name).second) return;
    found.notes.push_back(fmt::format("The {} end does not run, so give another {}: {}", name, flag,
                                      in_brief(end.message)));
  };
  for (const auto& result : ends.cases) {
    if (result.base) note(*result.base, "good", "--good");
    if (!result.status_expected) note(result, "bad", "--bad");
  }
}

}  // namespace

class BisectDriver::Measurer : public Oracle {
 public:
  Measurer(BisectDriver& driver, const CaseResult& result, Gauge gauge)
      : driver_(driver), result_(result), gauge_(std::move(gauge)) {}

  // A commit is assumed to run until a measurement of it fails.
  bool runs(Node commit) override { return !driver_.journal_.failures().contains(key(commit)); }

  std::optional<double> compare(Node commit, Node reference) override {
    if (metric_.kind != MetricKind::count) {
      return ask(fmt::format("{} {} {}", commit, reference, gauge_.steps),
                 [&] { return timed(commit, reference); });
    }
    const auto after = count(commit);
    const auto before = count(reference);
    if (!after || !before) return std::nullopt;
    // The offset gives a ratio to a count that starts at zero.
    const double offset = metric_.spec().never_zero ? 0 : 1;
    return std::log((*after + offset) / (*before + offset));
  }

  std::vector<Node> rewrites_of(Node commit) override {
    const auto& ancestry = driver_.ancestry_;
    const auto hashes =
        trainbench::rewrites_of(driver_.request_.target_set.targets.front()->repository().value(),
                                ancestry.hash(commit), ancestry.hash(ancestry.bad()));
    std::vector<Node> nodes;
    for (Node node = commit + 1; node < ancestry.size(); ++node) {
      if (std::ranges::count(hashes, ancestry.hash(node)) > 0) nodes.push_back(node);
    }
    return nodes;
  }

  std::optional<double> count(Node commit) {
    if (const auto known = counts_.find(commit); known != counts_.end()) return known->second;
    return counts_[commit] = ask(std::to_string(commit), [&] {
             const auto& counted = driver_.runner_.inspected(result_, commit);
             const auto values = values_of(counted, metric_);
             if (values.empty() || (values.front() == 0 && metric_.spec().never_zero))
               throw CommitError{commit, "it does not count " + metric_.name};
             // As in the gate, a step that holds more data than the good end's may do more work.
             const double data = result_.base ? data_ratio(counted, *result_.base) : 1;
             return values.front() / std::max(data, 1.0);
           });
  }

 private:
  [[nodiscard]] std::string key(Node commit) const {
    return fmt::format("{} {}", driver_.ancestry_.hash(commit), result_.id);
  }

  double timed(Node commit, Node reference) {
    const auto log_ratios =
        gauge_.log_ratios(driver_.runner_.alternated(result_, commit, reference, gauge_.steps));
    if (log_ratios.empty()) throw CommitError{commit, "it gives no " + metric_.name};
    return log_ratios.back();
  }

  std::optional<double> ask(const std::string& commits, const std::function<double()>& measure) {
    auto& journal = driver_.journal_;
    const auto question = fmt::format("{} {} {}", result_.id, metric_.name, commits);
    return journal.answer(question, [&]() -> Journal::Answer {
      try {
        return measure();
      } catch (const CommitError& error) {
        journal.note_failure(key(error.commit), in_brief(error.reason));
        driver_.sink_.say(
            fmt::format("Stepping round {:.12}, which does not run.", key(error.commit)));
        return std::nullopt;
      }
    });
  }

  BisectDriver& driver_;
  const CaseResult& result_;
  Gauge gauge_;
  Metric metric_ = gauge_.metric;
  std::map<Node, std::optional<double>> counts_;
};

BisectDriver::BisectDriver(const RunRequest& request, const Range& range, Journal& journal,
                           const ProgressSink& sink)
    : request_(request),
      ancestry_(range),
      journal_(journal),
      sink_(sink),
      runner_(request, ancestry_, sink) {}

double BisectDriver::threshold_for(const CaseResult& result, const Metric& metric) const {
  auto policy = read_policy(request_.gate.baselines, utc_now().substr(0, 10));
  add_thresholds(policy, request_.project.thresholds);
  const double usual =
      series_of(result, metric)
          .value_or(Series{})
          .threshold.value_or(metric.spec().role == CountRole::stall ? 0 : request_.gate.threshold);
  return std::max(1e-6, std::log1p(policy.threshold(result.id, metric.name, usual)));
}

BisectDriver::CommitChanges BisectDriver::follow_count(const CaseResult& result,
                                                       const Verdict& verdict) {
  sink_.say(
      fmt::format("The count of {} changed in {}, so the search follows that count. Only a suspect "
                  "may be timed.",
                  verdict.metric.name, result.id));
  Measurer measurer(*this, result, {.metric = verdict.metric});
  NoisyBisect search(ancestry_, measurer, threshold_for(result, verdict.metric), 0);
  const auto whole = search.retest(ancestry_.bad(), 0);
  return whole ? search.culprits(*whole) : CommitChanges{};
}

// A cost may grow along the job, so the two ends have to show that a short launch is enough.
BisectDriver::Trail BisectDriver::cheapest_trail(const CaseResult& result, const Verdict& verdict) {
  Trail full{.gauge = full_gauge(result, verdict.metric)};
  full.log_ratios = full.gauge.log_ratios(result);
  const auto gauge = short_gauge(result, verdict.metric);
  if (!gauge || full.log_ratios.empty() || !fails_the_run(verdict)) return full;
  Trail trail{.gauge = *gauge};
  if (verdict.metric == metrics::startup) trail.log_ratios = full.log_ratios;
  Measurer measurer(*this, result, *gauge);
  while (trail.log_ratios.size() < fewest_pairs) {
    trail.log_ratios.push_back(measurer.compare(ancestry_.bad(), 0).value_or(0));
    if (median(trail.log_ratios) < share_that_shows * median(full.log_ratios)) return full;
  }
  sink_.say(fmt::format("The regression in {} shows within {}, so each launch stops there.",
                        verdict.metric.name, counted(gauge->steps, "step")));
  return trail;
}

BisectDriver::CommitChanges BisectDriver::follow_noisy(const CaseResult& result,
                                                       const Verdict& verdict, const Trail& trail,
                                                       std::vector<Node> suspects,
                                                       Bisection& found) {
  const auto& log_ratios = trail.log_ratios;
  const auto& spec = verdict.metric.spec();
  if (log_ratios.empty()) return {};
  std::optional whole = size_of_the_whole(log_ratios);
  // The gate has held such a metric to its threshold, and a culprit needs a good part of its
  // growth.
  const double smallest = spec.gated ? whole->centre / 3 : threshold_for(result, verdict.metric);
  Measurer measurer(*this, result, trail.gauge);
  NoisyBisect search(ancestry_, measurer, smallest,
                     std::max(noise_of_a_probe(log_ratios), spec.deviation / 2));
  if (verdict.decision != Decision::regressed) whole = search.retest_ends(*whole);
  if (!whole) return {};
  ends_differ_ = true;
  for (const auto& [commit, culprit] : culprits_) suspects.push_back(commit);
  std::ranges::sort(suspects);
  suspects.erase(std::ranges::unique(suspects).begin(), suspects.end());
  auto steps = search.culprits(*whole, suspects);

  double explained = 0;
  for (const auto& step : steps) explained += step.size.centre;
  if (steps.empty() || whole->centre - explained > smallest + whole->margin(0.025)) {
    // The offset takes the meaning from a ratio, but not from a share.
    const auto part = spec.gated ? format_percentage(explained / whole->centre) + " of it"
                                 : format_ratio(std::exp(explained));
    const auto size = spec.gated ? verdict.metric.format(full_gauge(result, verdict.metric).offset)
                                 : format_ratio(std::exp(whole->centre));
    found.notes.push_back(fmt::format(
        "The ends differ by {} in the {} of {}, and the commits named account for {}. The rest may "
        "be spread over many commits, each too small to confirm.",
        size, verdict.metric.name, result.id, steps.empty() ? "none of it" : part));
  }
  return steps;
}

void BisectDriver::add_profile(Culprit& culprit, const CaseResult& result, const Metric& metric,
                               const CommitChange& step) {
  const auto& before = runner_.profiled(result, step.parent);
  const auto& after = runner_.profiled(result, step.commit);
  const auto time = metric.kind == MetricKind::time ? std::optional(culprit.ratio) : std::nullopt;
  culprit.cause = explain_difference(before, after, metric.name, time);
  if (const auto line = slowed_line(before, after, time)) culprit.location = line->location;
  if (metric.kind != MetricKind::count) return;
  const double base = values_of(before, metric).at(0);
  const double now = values_of(after, metric).at(0);
  if (base > 0) culprit.low = culprit.high = culprit.ratio = now / base;
  culprit.cause.insert(culprit.cause.begin(), fmt::format("{}: {} -> {}", metric.name,
                                                          metric.format(base), metric.format(now)));
}

void BisectDriver::add_job(Culprit& culprit, const CaseResult& result, const Gauge& gauge,
                           const CommitChange& step) {
  const auto summary = [&](bool with_lines) {
    return runner_.summarised(result, step.commit, step.parent, gauge.steps, with_lines);
  };
  auto paired = summary(false);
  // Where the batch has changed, every line takes another time, and none is to blame.
  if (gauge.metric.spec().gated || data_ratio(paired, paired.base.value()) == 1) {
    if (gauge.metric.kind == MetricKind::time) add_profile(culprit, result, gauge.metric, step);
    if (culprit.location.empty()) paired = summary(true);
  }
  const auto& base = paired.base.value();
  auto [location, lines] = job_difference(base, paired, gauge.metric, culprit.location);
  if (!location.empty()) culprit.location = std::move(location);
  culprit.cause.insert(culprit.cause.begin(), lines.begin(), lines.end());
  if (gauge.offset == 0) return;
  // A segment that the parent lacks has no ratio, so it gets that of the job so far.
  const double before = value_of(base, gauge.metric).value_or(0);
  const auto without_offset = [&](double ratio) {
    const double growth = (ratio - 1) * (before + gauge.offset);
    return std::max(0.0, 1 + growth / (before > 0 ? before : base.job.seconds()));
  };
  culprit.ratio = without_offset(culprit.ratio);
  for (auto* bound : {&culprit.low, &culprit.high})
    *bound = before > 0 ? std::optional(without_offset(bound->value())) : std::nullopt;
}

Culprit BisectDriver::describe(const CaseResult& result, const Gauge& gauge,
                               const CommitChange& step) {
  const auto& metric = gauge.metric;
  const bool falls = series_of(result, metric).value_or(Series{}).better == Better::higher;
  const double centre = falls ? -step.size.centre : step.size.centre;
  const double margin = metric.kind == MetricKind::count ? 0 : step.size.margin(0.025);
  Culprit culprit{.commit = ancestry_.hash(step.commit),
                  .parent = ancestry_.hash(step.parent),
                  .id = result.id,
                  .metric = metric.name,
                  .ratio = std::exp(centre),
                  .low = std::exp(centre - margin),
                  .high = std::exp(centre + margin)};
  for (const auto node : step.untested) culprit.untested.push_back(ancestry_.hash(node));
  try {
    if (!result.job.segments.empty() && (metric.kind == MetricKind::time || metric.spec().gated)) {
      add_job(culprit, result, gauge, step);
    } else {
      add_profile(culprit, result, metric, step);
    }
  } catch (const CommitError& error) {
    culprit.cause = {"it could not be profiled: " + in_brief(error.reason)};
  }
  return culprit;
}

void BisectDriver::search(const CaseResult& result, const std::vector<Verdict>& verdicts,
                          Bisection& found) {
  struct Lead {
    Gauge gauge;
    CommitChange step;
    std::vector<std::string> others;  // These further metrics regressed in the same commit.
  };
  std::map<Node, Lead> leads;
  std::vector<Node> suspects;
  const auto is_count = [](const Verdict& v) { return v.metric.kind == MetricKind::count; };
  for (const auto& verdict : verdicts | std::views::filter(is_count)) {
    if (!fails_the_run(verdict) || verdict.low != verdict.high) continue;
    for (const auto& step : follow_count(result, verdict)) {
      leads.try_emplace(step.commit, Lead{.gauge = {.metric = verdict.metric}, .step = step});
      suspects.push_back(step.commit);
    }
  }
  // The gate stops at a job's first finding, and may then leave its time undecided.
  const bool found_in_job = std::ranges::any_of(
      verdicts, [](const Verdict& v) { return is_a_finding(v) && v.metric.spec().gated; });
  for (const auto& verdict : verdicts) {
    const auto target = verdict.metric.kind;
    const bool open = target == MetricKind::time && verdict.decision == Decision::inconclusive &&
                      verdict.muted.empty() && !found_in_job;
    if (is_count(verdict) || !(is_a_finding(verdict) || open)) continue;
    if (target != MetricKind::time && !series_of(result, verdict.metric)) {
      found.notes.push_back(fmt::format("{} regressed in {}, which bisect cannot follow.",
                                        result.id, verdict.metric.name_in_policy()));
      continue;
    }
    const auto trail = cheapest_trail(result, verdict);
    const auto steps = follow_noisy(result, verdict, trail, suspects, found);
    // Extra work matters only if it costs time, so a commit that only raised a count is excused.
    if (target == MetricKind::time && !steps.empty()) {
      std::erase_if(leads, [&](const auto& entry) {
        const auto& metric = entry.second.gauge.metric;
        if (metric.spec().role != CountRole::compute) return false;
        if (std::ranges::count(steps, entry.first, &CommitChange::commit) == 0) {
          found.notes.push_back(
              fmt::format("Commit {:.12} raised the {} of {}, and was not shown to cost time.",
                          ancestry_.hash(entry.first), metric.name, result.id));
        }
        return true;
      });
    }
    for (const auto& step : steps) {
      if (target == MetricKind::time) leads.erase(step.commit);
      const auto [lead, added] =
          leads.try_emplace(step.commit, Lead{.gauge = trail.gauge, .step = step});
      if (!verdict.metric.spec().gated) continue;
      suspects.push_back(step.commit);
      if (added) continue;
      if (auto& known = lead->second; known.gauge.metric.kind == MetricKind::count) {
        known = {.gauge = trail.gauge, .step = step, .others = {known.gauge.metric.name}};
      } else {
        known.others.push_back(verdict.metric.name);
      }
    }
  }
  for (const auto& [commit, lead] : leads) {
    if (const auto known = culprits_.find(commit); known != culprits_.end()) {
      known->second.cause.push_back(
          fmt::format("{} regressed there too, in {}", result.id, lead.gauge.metric.name));
    } else {
      auto& culprit = culprits_.emplace(commit, describe(result, lead.gauge, lead.step))->second;
      for (const auto& other : lead.others) culprit.cause.push_back(other + " regressed there too");
    }
  }
}

// The worst case goes first. It is the easiest, and its culprits are then the others' suspects.
void BisectDriver::search(const Record& ends, Bisection& found) {
  std::map<std::string, std::vector<Verdict>> by_case;
  for (const auto& verdict : ends.verdicts) by_case[verdict.id].push_back(verdict);
  std::multimap<double, const CaseResult*, std::greater<>> worst_first;
  for (const auto& result : ends.cases) {
    const auto& verdicts = by_case[result.id];
    if (!verdicts.empty()) worst_first.emplace(verdicts.front().ratio.value_or(1), &result);
  }
  for (const auto& [ratio, result] : worst_first) search(*result, by_case[result->id], found);

  for (const auto& [commit, culprit] : culprits_) found.culprits.push_back(culprit);
  if (culprits_.empty()) note_failed_ends(ends, found);
  for (const auto& [key, reason] : journal_.failures() | std::views::take(failures_shown))
    found.notes.push_back(fmt::format("Commit {:.12} was left out: {}", key, reason));
  if (const auto all = journal_.failures().size(); all > failures_shown)
    found.notes.push_back(fmt::format("So were {} more.", all - failures_shown));
}

}  // namespace trainbench::inline engine
