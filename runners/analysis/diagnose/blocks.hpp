// A script's sampled time outside library layers, by the statement that it lies under.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runners/model/protocol/profile.hpp"

namespace trainbench::inline analysis {

struct Block {
  std::string name;
  double share = 0;             // of the step, with its backward pass, and without usual arithmetic
  double waiting = 0;           // the part of `share` in which the thread is not running
  bool runs_operators = false;  // for over half of `share`
  const LineTime* hottest = nullptr;
  const Operator* heaviest = nullptr;  // if one kind of operator takes much of its time
  std::set<std::string> locations;
  std::string clues;  // see remedies.hpp
};

// The largest first. They point into the profile.
std::vector<Block> blocks_of(const Profile& profile, const std::set<std::string>& phases);

// "in aten::cat", "in copy.deepcopy" or "in Python".
std::string activity_of(const Block& block);

}  // namespace trainbench::inline analysis
