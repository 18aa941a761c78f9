#include <algorithm>
#include <map>
#include <set>

#include "runners/analysis/diagnose/blocks.hpp"
#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/analysis/diagnose/findings.hpp"
#include "runners/analysis/diagnose/remedies.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double many_reads = 32;  // Logging reads a handful a step, which hardly matters.
constexpr std::int64_t long_run = 16;
constexpr double noticeable_wait_in_python = 0.25;
constexpr double much_inference = 0.2;
// One call on all the tensors still does their arithmetic, so a loop must cost more to matter.
constexpr double costly_loop = 0.2;

double sum(const Profile& profile, double Operator::* figure, const OperatorWeight& selected) {
  double total = 0;
  for (const auto& row : profile.operators) total += selected(row) * row.*figure;
  return total;
}

// Selects the host reads, and the small operators that a loop runs between them.
OperatorWeight in_read_loop(const Profile& profile) {
  std::map<std::string, double> reads;  // The key is the phase.
  std::map<std::pair<std::string, std::string>, Operator> totals;
  for (const auto& row : profile.operators) {
    reads[row.phase] += row.host_reads;
    auto& total = totals[{row.phase, row.name}];
    total.calls += row.calls;
  }
  return [=](const Operator& row) {
    constexpr double small_flops = 1e7;
    const double in_phase = reads.at(row.phase);
    if (row.layer && row.host_reads == 0) return false;  // A model may run once for each read.
    return row.host_reads > 0 || (in_phase >= many_reads && row.flops < small_flops * row.calls &&
                                  totals.at({row.phase, row.name}).calls >= in_phase / 4);
  };
}

// The loop may be a library's, which the user cannot batch.
void add_whose_loop_it_is(Finding& finding, const Profile& profile) {
  for (const auto& block : blocks_of(profile, {"forward", "other"})) {
    const auto remedy = remedy_for(block.hottest->calls);
    if (block.hottest->location != finding.location || remedy.empty()) continue;
    finding.message += ". That loop is " + activity_of(block);
    finding.remedy = remedy;
  }
  const auto packs = [](const Operator& row) { return row.name == "aten::_pack_padded_sequence"; };
  if (std::ranges::any_of(profile.operators, packs))
    finding.remedy =
        "A packed sequence takes a recurrent layer off its fused kernel. Pad and mask instead.";
}

// Without no_grad, validation's wait for its batches looks like training's. Only its line differs.
// The busier loader is taken to be validation's if validation also has most of the forward passes.
double share_of_other_loaders(const Profile& profile, double share_of_forward) {
  double all = 0;
  double others = 0;
  for (const auto& function : profile.functions) {
    if (function.phase != "data") continue;
    all += function.seconds;
    if (function.location != phase_location(profile, "data")) others += function.seconds;
  }
  if (others == 0) return 0;
  const double lesser = std::min(others, all - others) / all;
  return phase_share(profile, "data") * (share_of_forward > 0.5 ? 1 - lesser : lesser);
}

// `sizes` is the height and width before, and then after.
Found enlargement(const Profile& profile, const Shape& sizes, const std::string& location) {
  const auto area = [&](int at) {
    return static_cast<double>(sizes[at]) * static_cast<double>(sizes[at + 1]);
  };
  const double factor = sizes.size() == 4 ? area(2) / std::max(1.0, area(0)) : 1;
  if (factor < 2) return {};
  const double model = model_share(profile);
  return Finding{
      .kind = FindingKind::upscaled_input,
      .message = fmt::format("the input is enlarged from {}x{} to {}x{} before the model, which "
                             "multiplies its arithmetic by {:.3g}",
                             sizes[0], sizes[1], sizes[2], sizes[3], factor),
      .share = model * (1 - 1 / factor),
      .remedy =
          "Train at the data's own size, unless the model needs the larger one. A "
          "framework's default may be resizing for you.",
      .location = location};
}

// Returns nothing for a tensor whose two layouts are the same bytes, such as a 1x1 kernel.
std::optional<bool> is_channels_last(const Operator& row, std::size_t input) {
  if (input >= row.shapes.size()) return std::nullopt;
  const auto& shape = row.shapes[input];
  if (shape.size() != 4 || shape[1] == 1 || (shape[2] == 1 && shape[3] == 1)) return std::nullopt;
  return input < row.strides.size() && row.strides[input].size() == 4 && row.strides[input][1] == 1;
}

void add_what_the_loader_does(Finding& finding, const Profile& profile) {
  const auto blocks = blocks_of(profile, {"data"});
  if (blocks.empty()) return;
  const auto& block = blocks.front();
  double restarting = 0;
  double sampling = 0;
  for (const auto& line : profile.undisturbed->lines) {
    const bool starts_or_ends = line.calls.find("DataLoader.__iter__") != std::string::npos ||
                                line.calls.find("_shutdown_workers") != std::string::npos;
    restarting += starts_or_ends ? line.seconds / profile.undisturbed->seconds : 0;
    sampling +=
        line.calls.ends_with("_next_index") ? line.seconds / profile.undisturbed->seconds : 0;
  }
  if (restarting > finding.share / 4) {
    finding.message += ". The loader is started again and again, with its worker processes";
    finding.lever = "persistent_workers";
    finding.remedy =
        "Make the DataLoader's iterator once, and give it persistent_workers=True. Data that is "
        "already in memory needs no workers.";
  } else if (sampling > finding.share / 2) {
    finding.message += ". Most of that is in its sampler, which chooses the indices";
    finding.lever.clear();
    finding.remedy =
        "Make the DataLoader's iterator once an epoch, since each new one shuffles the whole "
        "dataset.";
  } else if (block.hottest->location != finding.location) {
    finding.message +=
        fmt::format(". Most of that is at {}, {}", block.hottest->location, activity_of(block));
    if (const auto remedy = remedy_for(block.clues); !remedy.empty()) finding.remedy = remedy;
  } else if (block.waiting < block.share / 2) {
    finding.message += ". The loader fetches and collates it in the training process";
  }
}

}  // namespace

Found repeated_batches(const Profile& profile) {
  const std::set<std::string> distinct(profile.batches.begin(), profile.batches.end());
  if (4 * distinct.size() >= 3 * profile.batches.size()) return {};
  return Finding{
      .kind = FindingKind::repeated_batches,
      .message = fmt::format("{} consecutive batches of one epoch hold only {} distinct "
                             "ones, so the model never sees most of its data",
                             profile.batches.size(), distinct.size()),
      .share = 1,  // Every step is wasted, however fast it is.
      .remedy = "The loader reuses its buffers: copy each batch before keeping it.",
      .location = phase_location(profile, phase_share(profile, "data") > 0 ? "data" : "forward")};
}

Found host_reads(const Profile& profile) {
  const double reads = sum(profile, &Operator::host_reads, [](const Operator&) { return true; });
  const auto real = profile.undisturbed.value_or(Undisturbed{});
  const bool checks_gradients = std::ranges::count(real.trials, "anomaly_mode", &Trial::name) > 0;
  if (reads < many_reads || checks_gradients) return {};
  const double share = operator_share(profile, in_read_loop(profile));
  // No device is kept waiting.
  if (profile.undisturbed && !profile.device && share < worthwhile) return {};
  const auto& most = *std::ranges::max_element(profile.operators, {}, &Operator::host_reads);
  return Finding{
      .kind = FindingKind::host_reads,
      .message = fmt::format("{} values a step are read back to the host, mostly by {} in {}",
                             format_count(reads), most.name, most.phase),
      .share = share,
      .remedy =
          "Keep the values in tensors, and replace the loop around the reads with one "
          "batched operation. On a GPU every read waits for the device.",
      .location = most.location};
}

Found op_loop(const Profile& profile) {
  const auto explained = in_read_loop(profile);
  const auto looped = [&](const Operator& row) -> double {
    if (explained(row) > 0) return 0;
    const auto waste = row.waste.value_or(Waste{});
    const bool has_other_cure = row.phase == "optimizer" || row.phase == "evaluation";
    if (profile.waste && (has_other_cure || waste.unused > 0.5)) return 0;
    return row.longest_run >= long_run ? 1 : waste.looped;
  };
  const double share = operator_share(profile, looped);
  if (share < (profile.waste ? costly_loop : noticeable_share)) return {};
  const auto& worst = heaviest(profile, looped);
  // A backward pass repeats the loop, but the line to change is the one that made it.
  const auto& first =
      heaviest(profile, [&](auto& r) { return r.phase == "backward" ? 0 : looped(r); });
  Finding finding{.kind = FindingKind::op_loop,
                  .message = fmt::format("{} runs {} times in a row on {} in {}", worst.name,
                                         worst.longest_run, shapes_text(worst), worst.phase),
                  .share = share,
                  .stake = Stake::cost,
                  .remedy = "Replace the loop with one batched or grouped call.",
                  .location = first.location};
  if (!profile.waste) return finding;
  const auto here = [&](const Operator& row) {
    return row.location == first.location ? looped(row) : 0;
  };
  const bool learns = !first.fixed && first.phase == "forward";
  finding.message =
      fmt::format("a loop runs {} small operators a step on this line, such as {}{}{}",
                  format_count(std::round(sum(profile, &Operator::calls, here))), first.name,
                  first.shapes.empty() ? "" : " on " + shapes_text(first),
                  learns ? in_module(first) : ", once for each tensor or element");
  finding.remedy = learns ? "Replace the loop with one call on the whole batch or sequence, such "
                            "as nn.LSTM for a loop over nn.LSTMCell."
                          : "Replace the loop with one call on the whole tensor. For a list of "
                            "tensors, such as a model's weights, use torch._foreach_lerp_ or "
                            "another of its family.";
  add_whose_loop_it_is(finding, profile);
  return finding;
}

Found evaluation_in_step(const Profile& profile) {
  const auto trains = [](const Operator& row) { return row.phase == "backward" && row.flops > 0; };
  const auto infers = [](const Operator& row) {
    return !row.grad && !row.fixed && row.phase != "backward" && row.phase != "optimizer";
  };
  const auto learns = [](const Operator& row) {
    return row.grad && !row.fixed && row.phase == "forward";
  };
  const double trained = sum(profile, &Operator::flops, trains);
  // Validation without no_grad shows as forward FLOPs in excess of the backward pass's.
  const double forward = sum(profile, &Operator::flops, learns);
  const auto unused = [&](const Operator& row) {
    return row.phase == "forward" ? wasted(&Waste::unused)(row) : 0;
  };
  const double unfollowed =
      profile.waste ? sum(profile, &Operator::flops, unused) : std::max(0.0, forward - trained);
  const double inferred = sum(profile, &Operator::flops, infers) + unfollowed;
  const double share =
      std::max(phase_share(profile, "evaluation"), operator_share(profile, infers)) +
      (unfollowed == 0 ? 0
       : profile.waste
           ? operator_share(profile, unused) +
                 share_of_other_loaders(profile, unfollowed / (unfollowed + trained / 2))
           : phase_share(profile, "forward") * unfollowed / forward);
  if (trained == 0 || inferred == 0) return {};
  const auto& most = heaviest(profile, infers);
  const bool singly =
      infers(most) && most.calls >= many_reads && !most.output.empty() && most.output.front() == 1;
  // A backward pass is twice its forward pass, so this is one whole forward pass or more.
  if (inferred < trained / 2 || share <= 0.5) {
    if (!profile.waste || share < much_inference) return {};
    const bool has_gradients = unfollowed > inferred / 2;
    return Finding{
        .kind = FindingKind::unused_results,
        .message =
            "this line runs a forward pass whose result reaches no loss, as for "
            "validation or a metric",
        .share = share,
        .remedy =
            singly ? "It takes one example at a time. Give it large batches, or run it less often."
                   : fmt::format("Run it less often{}, or take the metric from the training pass's "
                                 "own output.",
                                 has_gradients ? " and under torch.no_grad()" : ""),
        .location = has_gradients ? heaviest(profile, unused).location
                                  : phase_location(profile, "evaluation")};
  }
  return Finding{
      .kind = FindingKind::evaluation_in_step,
      .message = fmt::format("forward passes that no backward follows do {} the arithmetic of the "
                             "training step's own forward pass",
                             format_ratio(inferred / (trained / 2))),
      .share = share,
      .remedy =
          "Validate once an epoch, or every few hundred steps. Check whether the validation "
          "loop is indented into the training loop.",
      .location = unfollowed <= inferred / 2 ? phase_location(profile, "evaluation")
                  : profile.waste            ? heaviest(profile, unused).location
                                             : phase_location(profile, "forward")};
}

Found upscaled_input(const Profile& profile) {
  for (const auto& row : profile.operators) {
    if (row.flops > 0 && row.phase != "evaluation") break;  // The model has begun.
    if (!row.name.starts_with("aten::upsample_") && !row.name.starts_with("aten::_upsample_"))
      continue;
    if (row.shapes.empty() || row.shapes[0].size() != 4 || row.output.size() != 4 ||
        row.phase == "evaluation")
      continue;
    const Shape sizes{row.shapes[0][2], row.shapes[0][3], row.output[2], row.output[3]};
    if (auto found = enlargement(profile, sizes, row.location)) return found;
  }
  return enlargement(profile, profile.resized, phase_location(profile, "data"));
}

Found mixed_layout(const Profile& profile) {
  const auto mixed = [](const Operator& row) {
    if (!row.name.starts_with("aten::conv") && !row.name.starts_with("aten::_conv")) return false;
    const std::size_t first = row.name.ends_with("_backward") ? 1 : 0;  // The gradient comes first.
    const auto input = is_channels_last(row, first);
    const auto weight = is_channels_last(row, first + 1);
    return input && weight && *input != *weight;
  };
  const auto first = std::ranges::find_if(profile.operators, mixed);
  if (first == profile.operators.end()) return {};
  const bool input_is_last = *is_channels_last(*first, first->name.ends_with("_backward") ? 1 : 0);
  return Finding{
      .kind = FindingKind::mixed_layout,
      .message = fmt::format("{} convolution calls a step convert a tensor first: the {} "
                             "channels-last and the {} not",
                             format_count(sum(profile, &Operator::calls, mixed)),
                             input_is_last ? "input is" : "weights are",
                             input_is_last ? "weights are" : "input is"),
      .share = sum(profile, &Operator::copy_seconds, mixed) / profile.seconds,
      .remedy = "Give the model and its input the same memory format.",
      .location = first->location,
      .lever = "channels_last"};
}

Found garbage_collection(const Profile& profile) {
  const double share = std::min(1.0, profile.collecting_seconds / profile.seconds);
  if (share < noticeable_share) return {};
  return Finding{.kind = FindingKind::garbage_collection,
                 .message = fmt::format("Python collects garbage for {} a step",
                                        format_seconds(profile.collecting_seconds)),
                 .share = share,
                 .remedy =
                     "Take gc.collect() out of the loop, make fewer objects a step, or call "
                     "gc.freeze() after set-up.",
                 .location = profile.undisturbed         ? profile.undisturbed->collecting_location
                             : profile.functions.empty() ? ""
                                                         : profile.functions.front().location,
                 .lever = "frozen_objects"};
}

Found wait_for_data(const CaseResult& result) {
  const auto& profile = result.profile.value();
  double share = phase_share(profile, "data");
  if (profile.device && result.seconds) {  // The device may be working meanwhile.
    const auto on_device = [](const Operator& row) { return row.phase != "data"; };
    share = std::min(share, 1 - sum(profile, &Operator::seconds, on_device) / *result.seconds);
  }
  // In Python, collating a batch that is already in memory can take a fifth of a small step.
  const double least = profile.functions.empty() ? noticeable_wait : noticeable_wait_in_python;
  if (share_lower_bound(profile, share) < least ||
      phase_share(profile, "forward") + phase_share(profile, "jitted") == 0)
    return {};
  Finding finding{
      .kind = FindingKind::data_stall,
      .message =
          fmt::format("{} of the step goes on waiting for its data", format_percentage(share)),
      .share = share,
      .remedy =
          "Decode on other threads, some batches ahead, or load the data into memory once and "
          "slice whole batches from it.",
      .location = phase_location(profile, "data")};
  finding.lever = "loader_workers";
  if (profile.undisturbed) add_what_the_loader_does(finding, profile);
  return finding;
}

}  // namespace trainbench::inline analysis
