#include "runners/output/messages/remarks.hpp"

#include "runners/model/record/derived_metric.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline output {
namespace {

bool is_worse(const Verdict& figure) {
  return figure.decision == Decision::regressed || figure.alarming;
}

std::string change_text(const Verdict& figure) {
  const auto* known = derived_metric_named(figure.metric.name);
  return fmt::format("{}: {} -> {}{}", known == nullptr ? figure.metric.name : known->words,
                     figure.metric.format(figure.before.value_or(0)),
                     figure.metric.format(figure.after.value_or(0)),
                     is_worse(figure)                        ? ", worse"
                     : figure.decision == Decision::improved ? ", better"
                                                             : "");
}

}  // namespace

std::vector<Remark> remarks_on(const CaseResult& result, const Verdicts& verdicts) {
  std::vector<Remark> remarks;
  std::optional<double> time_ratio;
  for (auto [entry, last] = verdicts.equal_range(result.id); entry != last; ++entry) {
    if (entry->second->metric.kind == MetricKind::time) time_ratio = entry->second->ratio;
  }
  for (const auto& figure : result.figures) {
    if (figure.metric.name == "samples_per_second" && time_ratio) {
      if (auto trade = trade_text(*time_ratio, figure.ratio.value_or(1)); !trade.empty())
        remarks.push_back({std::move(trade)});
    }
    remarks.push_back({change_text(figure), is_worse(figure)});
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

std::string figures_text(const CaseResult& result) {
  std::vector<std::string> parts;
  if (result.seconds && result.samples)
    parts.push_back(format_count(*result.samples / *result.seconds) + " samples a second");
  if (result.seconds && result.tokens)
    parts.push_back(format_count(*result.tokens / *result.seconds) + " tokens a second");
  if (result.resident_bytes)
    parts.push_back("resident memory " + format_bytes(*result.resident_bytes));
  if (result.setup_seconds) parts.push_back("set-up " + format_seconds(*result.setup_seconds));
  if (result.compile_seconds)
    parts.push_back(format_seconds(*result.compile_seconds) + " of that for compiling");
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
