#include <algorithm>
#include <map>

#include "runners/analysis/diagnose/blocks.hpp"
#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/analysis/diagnose/device_findings.hpp"
#include "runners/analysis/diagnose/remedies.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

// A model's own elementwise lines are rarely mistakes, so they must stand out further.
constexpr double worthwhile_in_a_model = 0.25;
constexpr double one_costly_operator = 0.35;
constexpr double costly_optimizer = 0.25;

Finding file_writes(const Block& block, const Undisturbed& real) {
  const auto steps = real.coverage.steps();
  const bool always = 10 * real.writing_steps >= 9 * steps;
  const double each =
      real.written_bytes * static_cast<double>(steps) / static_cast<double>(real.writing_steps);
  return {.kind = FindingKind::file_writes,
          .message = fmt::format(
              "this line writes {} to a file on {}, and the time goes {}", format_bytes(each),
              always ? "each step" : fmt::format("{} of {} steps", real.writing_steps, steps),
              activity_of(block)),
          .share = block.share,
          .remedy = "Write a checkpoint or a log less often, such as every few minutes.",
          .location = block.hottest->location};
}

Finding slow_line(const Block& block, const Profile& profile) {
  const auto& line = *block.hottest;
  auto message = fmt::format("this line is not the model's arithmetic, and takes {} of the step",
                             format_percentage(block.share));
  const bool calls_the_model =
      !line.model && std::ranges::any_of(profile.operators, [&](const Operator& row) {
        return row.layer && row.flops > 0 && row.location == line.location;
      });
  if (calls_the_model)
    message = fmt::format("besides calling the model, this line takes {} of the step",
                          format_percentage(block.share));
  if (line.model) {
    message = fmt::format(
        "this line of the model is not a matmul or a standard layer, and takes {} of "
        "the step with its backward pass",
        format_percentage(block.share));
  }
  if (block.locations.size() > 1)
    message += fmt::format(", counting the other lines under {}", block.name);
  message += fmt::format(". The time goes {}", activity_of(block));
  if (block.heaviest != nullptr && line.calls.empty() && !block.heaviest->shapes.empty())
    message += " on " + shapes_text(*block.heaviest);
  auto remedy = remedy_for(block.clues);
  if (remedy.empty() && calls_the_model) {
    remedy = "Put its parts on lines of their own, to see which one takes the time.";
  } else if (remedy.empty()) {
    remedy = line.model ? "Use a built-in operator that does the same, or avoid the large "
                          "intermediate tensor."
                        : "Move it out of the loop, do it less often, or do it for the whole "
                          "batch in one call.";
  }
  if (line.model)
    remedy += " A result that never changes can be computed once, and kept as a buffer.";
  return {.kind = FindingKind::slow_line,
          .message = std::move(message),
          .share = block.share,
          .remedy = std::move(remedy),
          .location = line.location};
}

// A table's gradient and update have the table's size, however few of its rows a batch uses.
Found dense_embedding(const Profile& profile) {
  const auto dense = [](const Operator& row) {
    return row.name == "aten::embedding_dense_backward" && row.output.size() == 2 &&
           !row.shapes.empty() && row.output[0] * row.output[1] > 20 * values_in(row.shapes[0]);
  };
  if (std::ranges::none_of(profile.operators, dense)) return {};
  const auto& table = heaviest(profile, dense);
  const auto tied = [&](const Operator& row) {
    return row.flops > 0 && std::ranges::count(row.output, table.output[0]) > 0;
  };
  if (std::ranges::any_of(profile.operators, tied)) return {};
  const auto whole = [&](const Operator& row) {
    const bool all_rows = !row.shapes.empty() && row.shapes[0] == table.output;
    return dense(row) || (all_rows && row.phase != "forward");
  };
  return Finding{
      .kind = FindingKind::dense_embedding,
      .message = fmt::format("a batch uses at most {} rows of the embedding table{}, and each step "
                             "computes a dense gradient and an update for all {}",
                             format_count(static_cast<double>(values_in(table.shapes[0])) /
                                          static_cast<double>(table.output[1])),
                             in_module(table), format_count(static_cast<double>(table.output[0]))),
      .share = operator_share(profile, whole),
      .remedy = "Give nn.Embedding sparse=True, and update it with SparseAdam or SGD.",
      .location = table.location};
}

Found slow_optimizer(const Profile& profile) {
  double calls = 0;
  std::map<std::string, double> kinds;
  for (const auto& row : profile.operators) {
    if (row.phase != "optimizer") continue;
    if (row.name.starts_with("aten::_fused_")) return {};
    calls += row.calls;
    kinds[row.name] += row.calls;
  }
  if (kinds.size() < 3) return {};  // Plain SGD reads each weight only once already.
  const double share = phase_share(profile, "optimizer");
  const bool in_keras =
      std::ranges::any_of(profile.undisturbed.value().lines,
                          [](const LineTime& line) { return line.calls.starts_with("keras."); });
  return Finding{
      .kind = FindingKind::slow_optimizer,
      .message = fmt::format("the optimizer takes {} of the step. It runs {} operators, which go "
                             "over the weights several times",
                             format_percentage(share), format_count(calls)),
      .share = share,
      .stake = Stake::cost,
      .remedy =
          in_keras ? "Take a larger batch, or use Keras's JAX backend, which compiles the update."
                   : "Use a fused optimizer: give Adam, AdamW, Adagrad or SGD fused=True. A larger "
                     "batch also makes the update matter less.",
      .location = phase_location(profile, "optimizer"),
      .lever = in_keras ? "" : "fused_optimizer"};
}

// Between a network's matmuls, no one operator should take much of the step.
Found costly_operator(const Profile& profile) {
  std::map<std::string, double> seconds;
  const auto between = [](const Operator& row) {
    return row.flops == 0 && row.phase != "optimizer" && (row.layer || is_usual_arithmetic(row));
  };
  for (const auto& row : profile.operators) seconds[row.name] += between(row) ? row.seconds : 0;
  if (seconds.empty()) return {};
  const auto most = *std::ranges::max_element(seconds, {}, [](auto& e) { return e.second; });
  const auto& row =
      heaviest(profile, [&](const Operator& r) { return between(r) && r.name == most.first; });
  const auto remedy = remedy_for(row.name);
  return Finding{
      .kind = FindingKind::costly_operator,
      .message = fmt::format("{}{} multiplies no matrices, and takes {} of the step. It runs on {}",
                             row.name, in_module(row),
                             format_percentage(most.second / profile.seconds), shapes_text(row)),
      .share = most.second / profile.seconds,
      .stake = Stake::cost,
      .remedy = remedy.empty() ? "Check that module's settings and its input's size "
                                 "and layout, or replace it with a cheaper one."
                               : remedy,
      .location = row.location,
      .lever = remedy.find("channels_last") == remedy.npos ? "" : "channels_last"};
}

bool is_explained(const Block& block, const Findings& known) {
  return std::ranges::any_of(known, [&](const Finding& finding) {
    // Threads that share a core wait for each other in every operator, however small it is.
    const bool reaches = block.locations.contains(finding.location) ||
                         (finding.kind == FindingKind::too_many_threads && block.runs_operators);
    return reaches && finding.share > block.share / 2;
  });
}

}  // namespace

Findings overheads(const CaseResult& result, const Findings& known) {
  const auto& profile = result.profile.value();
  if (!profile.undisturbed) return {};
  const auto& real = *profile.undisturbed;
  // With a device, the host's time only matters while the device waits for it.
  double most = profile.device ? 0 : 1;
  if (traced_device(result) != nullptr) {
    const auto device = without_profiler(result);
    most = idle_seconds(device, Idleness::host) / device.seconds;
  }
  const bool has_model = model_share(profile) + phase_share(profile, "jitted") > 0;
  Findings findings;
  for (auto& block : blocks_of(profile, {"forward", "other"})) {
    if (is_explained(block, known)) continue;
    block.share = std::min(block.share, most);
    const bool writes = real.writing_steps > 0 && suggests_saving(block.clues) &&
                        block.clues.find("tensorboard") == std::string::npos;
    // Where no framework shows what the model computes, any line may be the job itself.
    if (!has_model && !writes && remedy_for(block.clues).empty()) continue;
    const bool computes = block.hottest->model && block.heaviest != nullptr;
    if (share_lower_bound(profile, block.share) >= (computes ? worthwhile_in_a_model : worthwhile))
      findings.push_back(writes ? file_writes(block, real) : slow_line(block, profile));
  }
  const auto before = findings.size();
  keep(findings, dense_embedding(profile));
  if (findings.size() > before) return findings;
  if (!profile.device) keep(findings, slow_optimizer(profile), costly_optimizer);
  if (known.empty() && findings.empty() && profile.waste)
    keep(findings, costly_operator(profile), one_costly_operator);
  return findings;
}

}  // namespace trainbench::inline analysis
