#include "runners/engine/bisect/ancestry.hpp"

#include <map>
#include <set>

namespace trainbench::inline engine {

Ancestry::Ancestry(const Range& range) {
  std::map<std::string, Node> numbers;
  const auto add = [&](const std::string& hash) {
    if (numbers.emplace(hash, hashes_.size()).second) hashes_.push_back(hash);
  };
  std::set<std::string> inside;
  for (const auto& links : range.commits) inside.insert(links.commit);
  add(range.good);
  for (const auto& links : range.commits) {
    for (const auto& parent : links.parents) {
      if (!inside.contains(parent)) add(parent);
    }
  }
  for (const auto& links : range.commits) add(links.commit);

  parents_.resize(size());
  held_.resize(size(), Nodes(size()));
  for (Node node = 0; node < size(); ++node) bases_.push_back(node);
  for (const auto& links : range.commits) {
    const auto node = numbers.at(links.commit);
    held_[node].set(node);
    for (const auto& hash : links.parents) {
      const auto parent = parents_[node].emplace_back(numbers.at(hash));
      held_[node] |= held_[parent];
      bases_[node] = std::min(bases_[node], bases_[parent]);
    }
    if (links.parents.empty()) bases_[node] = 0;  // An unrelated history starts here.
  }
  for (const auto& [commit, revert] : range.reverted_by) {
    if (inside.contains(commit)) reverts_[numbers.at(commit)] = numbers.at(revert);
  }
}

std::vector<Node> members(const Nodes& nodes) {
  std::vector<Node> all;
  for (auto node = nodes.find_first(); node != Nodes::npos; node = nodes.find_next(node))
    all.push_back(node);
  return all;
}

}  // namespace trainbench::inline engine
