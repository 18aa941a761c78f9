#include "runners/engine/bisect/driver.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <boost/algorithm/string.hpp>

#include "runners/analysis/diagnose/difference.hpp"
#include "runners/analysis/diagnose/slowed_line.hpp"
#include "runners/analysis/gate/equal_data.hpp"
#include "runners/analysis/gate/policy.hpp"
#include "runners/engine/checkout/rewrites.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::size_t failures_shown = 5;

// Returns a log ratio for each launch, which is positive where the new side is worse.
std::vector<double> log_ratios_in(const CaseResult& paired, const Metric& metric) {
  if (!paired.base) return {};
  if (metric.kind == MetricKind::time) return paired_times(paired, *paired.base).log_ratios;
  const auto now = series_of(paired, metric);
  const auto base = series_of(*paired.base, metric);
  if (!now || !base) return {};
  std::vector<double> log_ratios;
  for (std::size_t i = 0; i < std::min(now->launches.size(), base->launches.size()); ++i) {
    const double log_ratio = std::log(now->launches[i] / base->launches[i]);
    if (!std::isfinite(log_ratio)) return {};
    log_ratios.push_back(now->better == Better::higher ? -log_ratio : log_ratio);
  }
  return log_ratios;
}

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
  Measurer(BisectDriver& driver, const CaseResult& result, Metric metric)
      : driver_(driver), result_(result), metric_(std::move(metric)) {}

  // A commit is assumed to run until a measurement of it fails.
  bool runs(Node commit) override { return !driver_.journal_.failures().contains(key(commit)); }

  std::optional<double> compare(Node commit, Node reference) override {
    if (metric_.kind != MetricKind::count)
      return ask(fmt::format("{} {}", commit, reference), [&] { return timed(commit, reference); });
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
             const auto values = values_of(driver_.runner_.inspected(result_, commit), metric_);
             if (values.empty() || (values.front() == 0 && metric_.spec().never_zero))
               throw CommitError{commit, "it does not count " + metric_.name};
             return values.front();
           });
  }

 private:
  [[nodiscard]] std::string key(Node commit) const {
    return fmt::format("{} {}", driver_.ancestry_.hash(commit), result_.id);
  }

  double timed(Node commit, Node reference) {
    const auto log_ratios =
        log_ratios_in(driver_.runner_.alternated(result_, commit, reference), metric_);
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
  Metric metric_;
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
  const auto policy = read_policy(request_.gate.baselines, utc_now().substr(0, 10));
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
  Measurer measurer(*this, result, verdict.metric);
  NoisyBisect search(ancestry_, measurer, threshold_for(result, verdict.metric), 0);
  const auto whole = search.retest(ancestry_.bad(), 0);
  return whole ? search.culprits(*whole) : CommitChanges{};
}

BisectDriver::CommitChanges BisectDriver::follow_noisy(const CaseResult& result,
                                                       const Verdict& verdict,
                                                       std::vector<Node> suspects,
                                                       Bisection& found) {
  const auto log_ratios = log_ratios_in(result, verdict.metric);
  if (log_ratios.empty()) return {};
  std::optional whole = size_of_the_whole(log_ratios);
  const double smallest = threshold_for(result, verdict.metric);
  Measurer measurer(*this, result, verdict.metric);
  NoisyBisect search(ancestry_, measurer, smallest, noise_of_a_probe(log_ratios));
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
    found.notes.push_back(fmt::format(
        "The ends differ by {} in the {} of {}, and the commits named account for {}. The rest may "
        "be spread over many commits, each too small to confirm.",
        format_ratio(std::exp(whole->centre)), verdict.metric.name, result.id,
        steps.empty() ? "none of it" : format_ratio(std::exp(explained))));
  }
  return steps;
}

Culprit BisectDriver::describe(const CaseResult& result, const Metric& metric,
                               const CommitChange& step) {
  const bool falls = series_of(result, metric).value_or(Series{}).better == Better::higher;
  const double centre = falls ? -step.size.centre : step.size.centre;
  Culprit culprit{.commit = ancestry_.hash(step.commit),
                  .parent = ancestry_.hash(step.parent),
                  .id = result.id,
                  .metric = metric.name,
                  .ratio = std::exp(centre)};
  for (const auto node : step.untested) culprit.untested.push_back(ancestry_.hash(node));
  const double margin = metric.kind == MetricKind::count ? 0 : step.size.margin(0.025);
  try {
    const auto& before = runner_.profiled(result, step.parent);
    const auto& after = runner_.profiled(result, step.commit);
    const auto time = metric.kind == MetricKind::time ? std::optional(culprit.ratio) : std::nullopt;
    culprit.cause = explain_difference(before, after, metric.name, time);
    if (const auto line = slowed_line(before, after, time)) culprit.location = line->location;
    if (metric.kind == MetricKind::count) {
      const double base = values_of(before, metric).at(0);
      const double now = values_of(after, metric).at(0);
      if (base > 0) culprit.ratio = now / base;
      culprit.cause.insert(
          culprit.cause.begin(),
          fmt::format("{}: {} -> {}", metric.name, metric.format(base), metric.format(now)));
    }
  } catch (const CommitError& error) {
    culprit.cause = {"it could not be profiled: " + in_brief(error.reason)};
  }
  culprit.low = culprit.ratio / std::exp(margin);
  culprit.high = culprit.ratio * std::exp(margin);
  return culprit;
}

void BisectDriver::search(const CaseResult& result, const std::vector<Verdict>& verdicts,
                          Bisection& found) {
  struct Lead {
    Metric metric;
    CommitChange step;
  };
  std::map<Node, Lead> leads;
  std::vector<Node> suspects;
  const auto is_count = [](const Verdict& v) { return v.metric.kind == MetricKind::count; };
  for (const auto& verdict : verdicts | std::views::filter(is_count)) {
    if (!fails_the_run(verdict) || verdict.low != verdict.high) continue;
    for (const auto& step : follow_count(result, verdict)) {
      leads.try_emplace(step.commit, verdict.metric, step);
      suspects.push_back(step.commit);
    }
  }
  for (const auto& verdict : verdicts) {
    const auto target = verdict.metric.kind;
    const bool open = target == MetricKind::time && verdict.decision == Decision::inconclusive;
    if (is_count(verdict) || !(fails_the_run(verdict) || (open && verdict.muted.empty()))) continue;
    if (target != MetricKind::time && !series_of(result, verdict.metric)) {
      found.notes.push_back(fmt::format("{} regressed in {}, which bisect cannot follow.",
                                        result.id, verdict.metric.name_in_policy()));
      continue;
    }
    const auto steps = follow_noisy(result, verdict, suspects, found);
    // Extra work matters only if it costs time, so a commit that only raised a count is excused.
    if (target == MetricKind::time && !steps.empty()) {
      std::erase_if(leads, [&](const auto& entry) {
        const auto& metric = entry.second.metric;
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
      leads.try_emplace(step.commit, verdict.metric, step);
    }
  }
  for (const auto& [commit, lead] : leads) {
    if (const auto known = culprits_.find(commit); known != culprits_.end()) {
      known->second.cause.push_back(
          fmt::format("{} regressed there too, in {}", result.id, lead.metric.name));
    } else {
      culprits_.emplace(commit, describe(result, lead.metric, lead.step));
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
