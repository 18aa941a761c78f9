#include "runners/analysis/diagnose/blocks.hpp"

#include <algorithm>
#include <map>

#include "runners/analysis/diagnose/shares.hpp"

namespace trainbench::inline analysis {
namespace {

using Lines = std::vector<const LineTime*>;

// A helper's line may lie under several statements. Each has its part of that line's operators.
std::map<std::string, double> parts_of_locations(const Undisturbed& real, const Lines& own) {
  std::map<std::string, double> all;
  std::map<std::string, double> parts;
  for (const auto& line : real.lines) all[line.location] += line.block.empty() ? 0 : line.seconds;
  for (const auto* line : own) parts[line->location] += line->seconds / all[line->location];
  return parts;
}

void add_operators(Block& block, const Profile& profile, const Lines& own) {
  const auto parts = parts_of_locations(profile.undisturbed.value(), own);
  std::map<std::string, double> by_name;
  double in_operators = 0;
  for (const auto& row : profile.operators) {
    const auto part = parts.find(row.location);
    if (row.layer || row.phase == "optimizer" || part == parts.end()) continue;
    const double share = part->second * row.seconds / profile.seconds;
    const bool backward = row.phase == "backward";
    if (is_usual_arithmetic(row)) {
      block.share -= backward || profile.device ? 0 : share;
      continue;
    }
    block.share += backward && !profile.device ? share : 0;
    by_name[row.name] += share;
    in_operators += share;
    if (block.heaviest == nullptr || by_name[row.name] > by_name[block.heaviest->name])
      block.heaviest = &row;
  }
  block.runs_operators = in_operators > block.share / 2;
  if (block.heaviest != nullptr && by_name[block.heaviest->name] < block.share / 4)
    block.heaviest = nullptr;
}

Block block_of(const Profile& profile, const std::string& name, const Lines& own) {
  const double step = profile.undisturbed.value().seconds;
  Block block{.name = name, .hottest = own.front()};
  for (const auto* line : own) {
    block.share += line->seconds / step;
    block.waiting += line->waiting_seconds / step;
    block.locations.insert(line->location);
  }
  add_operators(block, profile, own);
  const auto source = profile.sources.find(block.hottest->location);
  block.clues = block.hottest->calls + " " + (block.heaviest ? block.heaviest->name : "") + " " +
                (source == profile.sources.end() ? "" : source->second);
  return block;
}

}  // namespace

std::vector<Block> blocks_of(const Profile& profile, const std::set<std::string>& phases) {
  if (!profile.undisturbed || profile.undisturbed->seconds <= 0) return {};
  std::map<std::string, Lines> lines;
  for (const auto& line : profile.undisturbed->lines) {
    if (!line.block.empty() && line.seconds > 0 && phases.contains(line.phase))
      lines[line.block].push_back(&line);
  }
  std::vector<Block> blocks;
  blocks.reserve(lines.size());
  for (const auto& [name, own] : lines) blocks.push_back(block_of(profile, name, own));
  std::ranges::stable_sort(blocks, std::greater(), &Block::share);
  return blocks;
}

std::string activity_of(const Block& block) {
  const auto& calls = block.hottest->calls;
  if (!calls.empty()) return "in " + calls.substr(0, calls.find(" > "));
  if (block.heaviest != nullptr) return "in " + block.heaviest->name;
  return block.waiting > block.share / 2 ? "waiting" : "in Python, or in a function written in C";
}

}  // namespace trainbench::inline analysis
