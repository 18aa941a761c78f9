#include <algorithm>

#include "runners/analysis/diagnose/blocks.hpp"
#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/diagnose/detectors.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double noticeable_growth = 0.08;  // The bar is low because growth keeps rising.
constexpr double leaking_graph_bytes = 32 << 10;
constexpr double leaking_bytes = 512 << 10;  // A replay buffer or a log may well gain less.

Found growing_graph(const Profile& profile, const WasteReport& needs) {
  const auto longer = std::ranges::find_if(needs.growth, [](const Growth& growth) {
    return growth.phase == "backward" && growth.figure == "calls";
  });
  if (longer == needs.growth.end() || !needs.memory.keeps_graph) return {};
  return Finding{
      .kind = FindingKind::growing_step,
      .message = fmt::format("the step grows, because each backward pass goes back through the "
                             "graphs of all earlier steps. Its calls of {} rose from {} to {}",
                             longer->name, format_count(longer->first), format_count(longer->last)),
      .share = phase_share(profile, "backward") * (1 - longer->first / longer->last),
      .remedy =
          "Detach the tensor that is carried from one step to the next, such as a hidden "
          "state. retain_graph=True is then no longer needed.",
      .location = needs.memory.location};
}

Found growing_operator(const Profile& profile, const WasteReport& needs) {
  if (needs.growth.empty()) return {};
  const auto& growth = needs.growth.front();
  double share = operator_share(profile, wasted(&Waste::grown));
  // The undisturbed steps came later, when it had grown further.
  for (const auto& block : blocks_of(profile, {"forward", "other", "data", "evaluation"})) {
    if (block.locations.contains(growth.location))
      share = std::max(share, block.share * (1 - growth.first / growth.last));
  }
  const auto amount = growth.figure == "calls" ? format_count : format_bytes;
  const bool joins = growth.name == "aten::cat" || growth.name == "aten::stack";
  return Finding{
      .kind = FindingKind::growing_step,
      .message = fmt::format("the step grows, because this {} {} more each time. That rose from {} "
                             "to {} a step",
                             growth.name,
                             growth.figure == "calls" ? "is called"
                             : joins                  ? "copies"
                                                      : "reads and writes",
                             amount(growth.first), amount(growth.last)),
      .share = share,
      .remedy = joins ? "Allocate the store once and write into a slice of it, or append to a "
                        "list and join that once."
                      : "Work on the new part alone, and keep a running result for the rest.",
      .location = growth.location};
}

Found growing_block(const Profile& profile) {
  for (const auto& block : blocks_of(profile, {"forward", "other", "data", "evaluation"})) {
    const auto& growing = profile.undisturbed->growing;
    const auto found = std::ranges::find(growing, block.name, &GrowingBlock::block);
    if (found == growing.end()) continue;
    return Finding{
        .kind = FindingKind::growing_step,
        .message = fmt::format("the step grows, because this line takes longer each time. It rose "
                               "from {} to {} a step, {}",
                               format_seconds(found->first), format_seconds(found->last),
                               activity_of(block)),
        .share = block.share,
        .remedy =
            "It probably goes over all that earlier steps have gathered. Work on the new "
            "part alone, keep a running result, or do it once at the end.",
        .location = block.hottest->location};
  }
  return {};
}

// Covers a phase that grows while its operators do not, so the cause lies between them.
Found growing_phase(const Profile& profile) {
  const auto real = profile.undisturbed.value_or(Undisturbed{});
  const auto found = std::ranges::find_if(
      real.growing, [&](const GrowingBlock& part) { return phase_share(profile, part.block) > 0; });
  if (found == real.growing.end()) return {};
  const auto hooks = std::ranges::find_if(profile.sources, [](const auto& source) {
    return source.second.find("register_") != std::string::npos;
  });
  return Finding{.kind = FindingKind::growing_step,
                 .message = fmt::format("the step grows, because its {} phase takes longer each "
                                        "time. That rose from {} to {} a step",
                                        found->block, format_seconds(found->first),
                                        format_seconds(found->last)),
                 .share = (found->last - found->first) / real.seconds,
                 .remedy =
                     "Look for something that each step adds and none removes, such as a hook, a "
                     "parameter group or a longer input. Register a hook once, before the loop.",
                 .location = hooks != profile.sources.end()
                                 ? hooks->first
                                 : phase_location(profile, found->block)};
}

Found growing_memory(const Profile& profile, const KeptMemory& memory) {
  const double resident = profile.undisturbed ? profile.undisturbed->resident_bytes_a_step : 0;
  // An allocator's own growth is no fault of the script's, so something must hold the memory.
  const double bytes = memory.tensor_bytes_a_step > 0 || memory.location.empty()
                           ? memory.tensor_bytes_a_step
                           : resident;
  if (bytes < (memory.keeps_graph ? leaking_graph_bytes : leaking_bytes)) return {};
  auto message = fmt::format("memory grows by {} a step, or {} in 10,000 steps",
                             format_bytes(bytes), format_bytes(1e4 * bytes));
  if (!memory.location.empty()) {
    message += memory.keeps_graph ? ". This line keeps each step's graph and activations alive"
                                  : ". This line keeps something from each step";
  }
  if (!memory.holder.empty()) message += ", in " + memory.holder;
  return Finding{.kind = memory.keeps_graph ? FindingKind::graph_kept : FindingKind::growing_memory,
                 .message = std::move(message),
                 .remedy = memory.keeps_graph
                               ? "Keep value.item() or value.detach(), and not the tensor itself."
                               : "Keep a running summary, or only the last few. A slice keeps its "
                                 "whole tensor alive unless it is cloned.",
                 .location = memory.location};
}

}  // namespace

Findings growth_findings(const Profile& profile) {
  const auto needs = profile.waste.value_or(WasteReport{});
  for (auto found : {growing_graph(profile, needs), growing_operator(profile, needs),
                     growing_block(profile), growing_phase(profile)}) {
    if (found && found->share >= noticeable_growth) return {std::move(*found)};
  }
  Findings findings;
  keep(findings, growing_memory(profile, needs.memory), 0);
  return findings;
}

}  // namespace trainbench::inline analysis
