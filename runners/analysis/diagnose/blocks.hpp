// A script's sampled time outside library layers, by the statement that it lies under.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

struct Block {
  std::string name;
  double share = 0;             // It includes the backward pass, but not standard layers.
  double waiting = 0;           // The thread is not running for this part of `share`.
  bool runs_operators = false;  // Operators take over half of `share`.
  const LineTime* hottest = nullptr;
  const Operator* heaviest = nullptr;  // It is set if one kind of operator takes much of the time.
  std::set<std::string> locations;
  std::string clues;  // remedy_for() searches this text.
};

// The largest block comes first. The blocks point into the profile.
std::vector<Block> blocks_of(const Profile& profile, const std::set<std::string>& phases);

// Gives "in aten::cat", "in copy.deepcopy" or "in Python".
std::string activity_of(const Block& block);

}  // namespace trainbench::inline analysis
