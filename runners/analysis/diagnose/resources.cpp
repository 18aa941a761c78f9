#include <algorithm>
#include <map>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::int64_t few_compilations = 2;
constexpr double harmful = 1.15;  // A trial's ratio above this is beyond the machine's drift.
constexpr double busy_thread = 0.25;
constexpr double small_batch = 8;
constexpr double starved_rate = 0.25;  // The unit is a share of a large matmul's FLOP/s.

Finding jax_recompilation(const Undisturbed& real) {
  const auto& compiled = real.compilations.value();
  const auto what = compiled.function.empty() ? "" : " " + compiled.function;
  return {
      .message = fmt::format("JAX compiled{} {} times in {} steps{}", what, compiled.count,
                             real.coverage.steps(),
                             compiled.guard.empty() ? "" : ". Its argument " + compiled.guard),
      .remedy =
          compiled.guard.empty()
              ? "Call jax.jit once, before the loop, and give operators outside it fixed shapes."
          : compiled.guard.ends_with(']') ? "Pad the inputs to a few fixed shapes."
                                          : "Take the value that changes out of static_argnums."};
}

Finding torch_recompilation(const Undisturbed& real) {
  const auto& compiled = real.compilations.value();
  const bool sizes = compiled.guard.find("size") != std::string::npos;
  return {
      .message = fmt::format(
          "torch.compile recompiled {} times in {} steps{}", compiled.count, real.coverage.steps(),
          compiled.guard.empty() ? "" : ". The guard that fails is: " + compiled.guard),
      .remedy = compiled.guard.empty() ? "Call torch.compile once, before the loop."
                : sizes ? "Compile with dynamic=True, or pad the inputs to a few fixed sizes."
                        : "Pass the value that changes as a tensor, or keep it out of the "
                          "compiled function."};
}

struct Setting {
  std::string evidence;
  std::string remedy;
  std::string lever;
};

Found doubtful_setting(const Profile& profile, const Trial& trial) {
  const auto cores = profile.undisturbed.value().cores;
  const auto threads = fmt::format("PyTorch runs {} on {}",
                                   counted(static_cast<std::size_t>(profile.threads), "thread"),
                                   counted(static_cast<std::size_t>(cores), "usable core"));
  const std::map<FindingKind, Setting> texts{
      {FindingKind::too_many_threads,
       {threads + ", so the threads wait for each other",
        fmt::format("Call torch.set_num_threads({0}), or set OMP_NUM_THREADS={0}.", cores),
        "fewer_threads"}},
      {FindingKind::too_few_threads,
       {threads,
        "Raise torch.set_num_threads or OMP_NUM_THREADS, unless other jobs need the cores.",
        "more_threads"}},
      {FindingKind::anomaly_mode,
       {"autograd's anomaly detection is on. It records a traceback for each operator, and checks "
        "each gradient",
        "Take out set_detect_anomaly or detect_anomaly, except while you look for a NaN.",
        "anomaly_mode_off"}},
      {FindingKind::onednn_off,
       {"oneDNN is switched off", "Leave torch.backends.mkldnn.enabled on.", "vendor_kernels"}},
      {FindingKind::cudnn_off,
       {"cuDNN is switched off", "Leave torch.backends.cudnn.enabled on.", "vendor_kernels"}},
      {FindingKind::tracemalloc,
       {"tracemalloc records every allocation", "Take out tracemalloc.start().",
        "tracemalloc_off"}},
      {FindingKind::python_tracer,
       {"a debugger, a profiler or a coverage tool traces all Python code", "Train without it."}}};
  const auto text = std::ranges::find_if(
      texts, [&](const auto& one) { return enum_name(one.first) == trial.name; });
  if (text == texts.end()) return {};
  return Finding{
      .kind = text->first,
      .message = text->second.evidence +
                 (trial.ratio ? fmt::format(". With that put right, a step took {} as long",
                                            format_ratio(*trial.ratio))
                              : ". Its cost was not measured"),
      .share = std::max(0.0, 1 - trial.ratio.value_or(1)),
      .remedy = text->second.remedy,
      .location = trial.name.ends_with("threads") ? phase_location(profile, "forward") : "",
      .lever = text->second.lever};
}

}  // namespace

Found recompilation(const Profile& profile) {
  const auto& real = profile.undisturbed.value();
  if (!real.compilations || real.compilations->count <= few_compilations) return {};
  const auto phase = std::ranges::find(real.phases, "compile", &PhaseTime::name);
  const auto line = std::ranges::find(real.lines, "compile", &LineTime::phase);
  if (phase == real.phases.end() || line == real.lines.end()) return {};
  auto finding =
      real.compilations->compiler.empty() ? torch_recompilation(real) : jax_recompilation(real);
  finding.kind = FindingKind::recompilation;
  finding.share = phase->seconds / real.seconds;
  finding.location = line->location.empty() ? phase_location(profile, "forward") : line->location;
  return finding;
}

Found competing_thread(const Profile& profile) {
  const auto& real = profile.undisturbed.value();
  if (!real.other_thread || real.other_thread->share < busy_thread) return {};
  double waiting = 0;
  for (const auto& line : real.lines) waiting += line.block.empty() ? line.waiting_seconds : 0;
  return Finding{
      .kind = FindingKind::competing_thread,
      .message = fmt::format("another Python thread runs here for {} of the time, and the training "
                             "thread waits for the interpreter's lock after each operator",
                             format_percentage(real.other_thread->share)),
      .share = waiting / real.seconds,
      .remedy =
          "Let that thread sleep or block while it has nothing to do, or move its work to "
          "another process.",
      .location = real.other_thread->location};
}

Found tiny_batch(const CaseResult& result) {
  const auto rate = share_of_matmul_rate(result);
  const double examples = std::max(result.samples.value_or(0), result.tokens.value_or(0) / 16);
  if (examples == 0 || examples > small_batch || !rate || *rate > starved_rate) return {};
  const auto& profile = result.profile.value();
  const auto few_rows = [](const Operator& row) {
    return row.flops > 0 && row.phase == "forward" && !row.output.empty() &&
           static_cast<double>(values_in(row.output)) <=
               small_batch * static_cast<double>(row.output.back());
  };
  const auto forward = [](const Operator& row) { return row.flops > 0 && row.phase == "forward"; };
  if (operator_share(profile, few_rows) <= operator_share(profile, forward) / 2) return {};
  return Finding{
      .kind = FindingKind::small_batch,
      .message = fmt::format("a step has a batch of only {}, so its arithmetic runs at {} of the "
                             "rate of a large matmul. The saving is for each sample",
                             format_count(result.samples.value_or(1)), format_percentage(*rate)),
      .share = (model_share(profile) + phase_share(profile, "optimizer")) * (1 - *rate),
      .stake = Stake::ceiling,
      .remedy = "Take more samples in a step.",
      .location = phase_location(profile, "forward")};
}

Findings doubtful_settings(const Profile& profile) {
  const auto& real = profile.undisturbed.value();
  Findings findings;
  for (const auto& trial : real.trials) {
    // These are mistakes even if a short trial shows no saving. Fewer threads can also do harm,
    // as where the others run on cores that the training thread may not use.
    const bool crowded = trial.name == "too_many_threads" && profile.threads >= 2 * real.cores &&
                         trial.ratio.value_or(1) < harmful;
    const bool certain = trial.name == "anomaly_mode" || crowded;
    keep(findings, doubtful_setting(profile, trial), certain ? 0 : worthwhile);
  }
  return findings;
}

}  // namespace trainbench::inline analysis
