#include "runners/output/messages/remarks.hpp"

#include "runners/output/messages/segments.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

bool is_worse(const Verdict& verdict) {
  return verdict.decision == Decision::regressed || verdict.alarming;
}

std::string change_text(const Verdict& verdict) {
  return fmt::format("{}: {} -> {}{}", verdict.metric.spec().words,
                     verdict.metric.format(verdict.before.value_or(0)),
                     verdict.metric.format(verdict.after.value_or(0)),
                     is_worse(verdict)                        ? ", worse"
                     : verdict.decision == Decision::improved ? ", better"
                                                              : "");
}

std::string segments_text(const JobTimes& times) {
  std::vector<std::string> parts;
  for (const auto& one : times.segments) {
    if (!one.before) continue;
    parts.push_back(fmt::format("{} {} -> {}", one.name, format_seconds(*one.before),
                                format_seconds(one.after)));
  }
  return parts.empty() ? "" : fmt::format("time by segment: {}", fmt::join(parts, "; "));
}

}  // namespace

std::vector<Remark> remarks_on(const CaseResult& result, const Verdicts& verdicts) {
  std::vector<Remark> remarks;
  std::optional<double> time_ratio;
  for (auto [entry, last] = verdicts.equal_range(result.id); entry != last; ++entry) {
    if (entry->second->metric.kind == MetricKind::time) time_ratio = entry->second->ratio;
  }
  if (auto text = segments_text(times_of(result, verdicts)); !text.empty())
    remarks.push_back({.text = std::move(text), .lists_segments = true});
  for (const auto& verdict : result.advisory_verdicts) {
    if (verdict.metric == metrics::steps) continue;
    if (verdict.metric.name == "samples_per_second" && time_ratio) {
      if (auto trade = trade_text(*time_ratio, verdict.ratio.value_or(1)); !trade.empty())
        remarks.push_back({std::move(trade)});
    }
    remarks.push_back({change_text(verdict), is_worse(verdict)});
  }
  if (const auto& training = result.training_verdict) {
    const auto* const word = !training->same   ? "cannot tell"
                             : *training->same ? "same"
                                               : "different";
    remarks.push_back(
        {fmt::format("training: {}; {}", word, training->message), trains_differently(result)});
  }
  return remarks;
}

std::string metrics_text(const CaseResult& result) {
  std::vector<std::string> parts;
  for (const auto& spec : metrics::measured) {
    const auto value = value_of(result, spec);
    if (!value || (spec.gated && spec.drifts && (!result.job.segments.empty() || *value == 0)))
      continue;
    const auto text = Metric(spec).format(*value);
    parts.push_back(spec.better == Better::higher ? text + " " + spec.words
                                                  : spec.words + (" " + text));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::string trade_text(double time_ratio, double rate_ratio) {
  constexpr double clearly = 1.05;
  if (time_ratio > clearly && rate_ratio > clearly)
    return "slower a step, and more samples a second";
  if (time_ratio * clearly < 1 && rate_ratio * clearly < 1)
    return "faster a step, and fewer samples a second";
  return {};
}

}  // namespace trainbench::inline output
