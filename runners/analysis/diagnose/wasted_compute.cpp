#include <algorithm>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double slow_type = 0.6;  // A slow dtype has under this share of float32's throughput.
constexpr double avoidable_padding = 0.25;
constexpr double much_padding = 0.6;  // Batches of mixed lengths hold up to about half.
constexpr std::int64_t long_sequence = 128;

}  // namespace

Found slow_precision(const Profile& profile) {
  const auto precision = profile.waste.value().precision.value_or(TypeRate{});
  const bool wide = precision.type == "float64";
  if (!wide && precision.rate > slow_type) return {};
  const auto typed = [&](const Operator& row) { return row.type == precision.type; };
  const auto& row = heaviest(profile, [&](auto& r) { return typed(r) && r.flops > 0; });
  return Finding{
      .kind = wide ? FindingKind::float64 : FindingKind::slow_precision,
      .message = fmt::format("the arithmetic is in {}. A matmul in that type takes {} as "
                             "long as in float32 on this device",
                             precision.type, format_ratio(1 / std::max(precision.rate, 1e-6))),
      // Outside its matmuls, float64 moves twice the bytes of float32.
      .share = operator_share(profile, typed) * (1 - std::min(precision.rate, wide ? 0.5 : 1)),
      .remedy = wide ? "Train in float32. Look for set_default_dtype, .double(), and NumPy arrays, "
                       "which are float64 unless told otherwise."
                     : "This device has no fast instructions for that type. Train in float32 here, "
                       "without autocast.",
      .location = row.location};
}

Found padding(const Profile& profile) {
  const auto found = profile.waste.value().padding.value_or(Padding{});
  const bool too_long = found.beyond_longest >= avoidable_padding;
  if (!too_long && found.share < much_padding) return {};
  const double longest = static_cast<double>(found.length) * (1 - found.beyond_longest);
  return Finding{
      .kind = FindingKind::padding,
      .message = fmt::format("{} of the tokens are padding. Sequences are padded to {}, and a "
                             "batch's longest has about {:.0f}",
                             format_percentage(found.share), found.length, longest),
      .share = model_share(profile) * (too_long ? found.beyond_longest : found.share),
      .stake = too_long ? Stake::saving : Stake::ceiling,
      .remedy = too_long ? "Pad each batch to its own longest sequence, as padding=\"longest\" "
                           "does, and not to a fixed length."
                         : "Put sequences of similar length in one batch, or pack them.",
      .location = found.location};
}

Found unused_gradients(const Profile& profile) {
  const auto& needs = profile.waste.value();
  if (!needs.unheld && !needs.cleared) return {};
  const bool unheld =
      needs.unheld && (!needs.cleared || needs.unheld->values > needs.cleared->values);
  const auto& weights = unheld ? *needs.unheld : *needs.cleared;
  const auto needless = wasted(&Waste::needless);
  return Finding{
      .kind = FindingKind::unused_gradients,
      .message = fmt::format(
          "gradients are computed for {} ({} weights), {}", weights.name,
          format_count(weights.values),
          unheld ? "which no optimizer holds" : "and are cleared before an optimizer uses them"),
      .share = operator_share(profile, needless),
      .remedy = unheld ? "Freeze them with requires_grad_(False), or run that part under "
                         "torch.no_grad(). If they should learn, give them to the optimizer."
                       : "Detach that part's output for this loss, or freeze its weights during "
                         "this backward pass.",
      .location = heaviest(profile, needless).location};
}

Found repeated_work(const Profile& profile) {
  const auto& needs = profile.waste.value();
  const auto repeated = [](const Operator& row) {
    return row.phase == "backward" && row.grad ? 0 : wasted(&Waste::repeated)(row);
  };
  const auto& row = heaviest(profile, repeated);
  return Finding{
      .kind = FindingKind::repeated_work,
      .message = fmt::format(
          "{}{} computes the same result again, {}", row.name, in_module(row),
          needs.repeats_within_a_step ? "within one step" : "as it did in an earlier step"),
      .share = operator_share(profile, repeated),
      .remedy = needs.repeats_within_a_step
                    ? "Compute it once, keep the result in a variable, and use that."
                    : "Its input does not change. Compute it once before the loop, or cache it.",
      .location = row.location};
}

// A module runs inside the backward pass only to recompute activations that were not kept.
Found recomputation(const Profile& profile) {
  const auto again = [](const Operator& row) {
    return row.phase == "backward" && row.grad ? wasted(&Waste::repeated)(row) : 0;
  };
  double share = operator_share(profile, again);
  if (share == 0) return {};
  double sampled = 0;
  const auto real = profile.undisturbed.value_or(Undisturbed{});
  for (const auto& line : real.lines)
    sampled += line.phase == "backward" && line.model ? line.seconds / real.seconds : 0;
  return Finding{
      .kind = FindingKind::recomputation,
      .message = "the backward pass runs the forward pass again, as activation checkpointing does",
      .share = std::max(share, sampled),
      .remedy =
          "If the memory allows, switch gradient checkpointing off, or use it on fewer layers.",
      .location = heaviest(profile, again).location};
}

// A fused attention kernel never materialises the whole matrix of scores.
Found attention_in_pieces(const Profile& profile) {
  const auto over_positions = [](const Operator& row) {
    const auto& shape = row.output;
    return row.name == "aten::_softmax" && shape.size() >= 3 && shape.back() >= long_sequence &&
           shape.back() == shape[shape.size() - 2];
  };
  if (std::ranges::none_of(profile.operators, over_positions)) return {};
  const auto& softmax = heaviest(profile, over_positions);
  const auto is_scores = [&](const Shape& shape) {
    return values_in(shape) == values_in(softmax.output) && shape.back() == softmax.output.back();
  };
  const auto on_scores = [&](const Operator& row) {
    return is_scores(row.output) || std::ranges::any_of(row.shapes, is_scores);
  };
  return Finding{
      .kind = FindingKind::unfused_attention,
      .message = fmt::format(
          "attention{} builds its whole {} matrix of scores, and goes over it several times",
          in_module(softmax), softmax.output),
      .share = operator_share(profile, on_scores),
      .stake = Stake::cost,
      .remedy =
          "Use F.scaled_dot_product_attention. nn.MultiheadAttention does if it is given "
          "need_weights=False, and a Hugging Face model with attn_implementation=\"sdpa\".",
      .location = softmax.location};
}

Found repeated_backward(const Profile& profile) {
  const auto retraced = wasted(&Waste::retraced);
  return Finding{.kind = FindingKind::repeated_backward,
                 .message =
                     "several backward passes of a step go through the same graph, as "
                     "with retain_graph=True",
                 .share = operator_share(profile, retraced),
                 .remedy = "Add the losses up, and call backward once.",
                 .location = phase_location(profile, "backward")};
}

Found discarded_results(const Profile& profile) {
  const auto discarded = wasted(&Waste::discarded);
  const auto& row = heaviest(profile, [&](auto& r) { return r.flops > 0 ? discarded(r) : 0; });
  const auto with_backward = [&](const Operator& r) {
    const bool its_gradient = r.phase == "backward" && !row.fixed &&
                              ((r.location == row.location && r.module == row.module) ||
                               (!r.shapes.empty() && r.shapes[0] == row.output && r.flops == 0));
    return discarded(its_gradient ? row : r);
  };
  return Finding{
      .kind = FindingKind::discarded_results,
      .message = fmt::format(
          "{}{} computes {} values, of which {} are never read or are ignored by the loss",
          row.name, in_module(row), format_count(static_cast<double>(values_in(row.output))),
          format_percentage(discarded(row))),
      .share = operator_share(profile, with_backward),
      .remedy = "Select the rows or positions that are needed first, and multiply only those.",
      .location = row.location};
}

Found denormals(const Profile& profile) {
  const auto denormal = wasted(&Waste::denormal);
  const auto& row = heaviest(profile, denormal);
  return Finding{
      .kind = FindingKind::denormals,
      .message = fmt::format("{}{} works on denormal numbers, which are so close to zero that "
                             "most CPUs take many times as long",
                             row.name, in_module(row)),
      .share = operator_share(profile, denormal),
      .stake = Stake::cost,
      .remedy = "Call torch.set_flush_denormal(True) before the first operator.",
      .location = row.location,
      .lever = "flushed_denormals"};
}

}  // namespace trainbench::inline analysis
