// Ancestry tells which commits of a range contain the changes of which others.
#pragma once

#include <boost/dynamic_bitset.hpp>

#include "runners/engine/checkout/range.hpp"

namespace trainbench::inline engine {

// Commits are numbered from the good end, 0, to the bad end, with parents before children.
using Node = std::size_t;
using Nodes = boost::dynamic_bitset<>;

class Ancestry {
 public:
  // Also numbers the commits before the range from which its branches start.
  explicit Ancestry(const Range& range);

  [[nodiscard]] std::size_t size() const { return hashes_.size(); }
  [[nodiscard]] Node bad() const { return size() - 1; }
  [[nodiscard]] const std::string& hash(Node node) const { return hashes_.at(node); }
  [[nodiscard]] const std::vector<Node>& parents(Node node) const { return parents_.at(node); }

  // Returns the commit and those of its ancestors that are in the range.
  [[nodiscard]] const Nodes& ancestors_of(Node node) const { return held_.at(node); }
  // Returns the commit before the range that it builds on, preferring the good end.
  [[nodiscard]] Node base_of(Node node) const { return bases_.at(node); }
  [[nodiscard]] std::optional<Node> reverted_by(Node node) const {
    return reverts_.contains(node) ? std::optional(reverts_.at(node)) : std::nullopt;
  }

 private:
  std::vector<std::string> hashes_;
  std::vector<std::vector<Node>> parents_;
  std::vector<Nodes> held_;
  std::vector<Node> bases_;
  std::map<Node, Node> reverts_;
};

std::vector<Node> members(const Nodes& nodes);

}  // namespace trainbench::inline engine
