// Which commits of a range hold the changes of which others.
#pragma once

#include <boost/dynamic_bitset.hpp>

#include "runners/engine/checkout/range.hpp"

namespace trainbench::inline engine {

// A commit's number. The good end is 0 and the bad end is last, and parents come before children.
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

  // Itself and its ancestors, as far as they are in the range.
  [[nodiscard]] const Nodes& held_by(Node node) const { return held_.at(node); }
  // The commit before the range that it builds on: the good end, if that is an ancestor.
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
