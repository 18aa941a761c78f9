#include "runners/engine/checkout/requirement_changes.hpp"

#include <algorithm>
#include <array>

#include <boost/algorithm/string.hpp>

namespace trainbench::inline engine {
namespace {

struct Pin {
  const RequirementList* list = nullptr;
  TextSet lines;

  Pin(const Requirements& side, const std::string& key, const std::string& name) {
    if (!side.contains(key)) return;
    list = &side.at(key);
    if (list->lines.contains(name)) lines = list->lines.at(name);
  }

  [[nodiscard]] bool is_exact() const {
    return std::ranges::any_of(lines, [](const auto& line) { return boost::contains(line, "=="); });
  }

  // A pin of 2.1.0 also takes 2.1.0+cpu.
  [[nodiscard]] bool is_of(const std::string& version) const {
    return std::ranges::any_of(lines, [&](const std::string& line) {
      const auto words = boost::erase_all_copy(line, " ") + ';';
      return boost::contains(words, "==" + version + ';') ||
             boost::contains(words, "==" + version.substr(0, version.find('+')) + ';');
    });
  }

  void add_to(PackageRequest& request) const {
    if (lines.empty()) return;
    request.lines.insert(lines.begin(), lines.end());
    request.options.insert(list->options.begin(), list->options.end());
  }
};

}  // namespace

// The same line may have moved to another file, and a wheel in the tree has two absolute paths.
TextSet differing_names(const Requirements& then, const Requirements& now) {
  std::map<std::string, std::array<TextSet, 2>> all;
  for (const int side : {0, 1}) {
    for (const auto& [key, list] : side == 0 ? then : now) {
      for (const auto& [name, lines] : list.lines) {
        for (const auto& line : lines)
          all[name].at(side).insert(line.starts_with('/') ? line.substr(line.rfind('/')) : line);
      }
    }
  }
  TextSet names;
  for (const auto& [name, sides] : all) {
    if (sides[0] != sides[1]) names.insert(name);
  }
  return names;
}

// A project may have lists for several machines, for its docs and for its tests. For each package,
// the list that counts is the one that the user's environment seems to follow.
RequirementChanges difference_of(const Requirements& then, const Requirements& now,
                                 const TextSet& names, const Installer& installer) {
  RequirementChanges difference;
  for (const auto& name : names) {
    const auto installed = installer.version_of(name);
    const auto best_in = [&](const Requirements& side) {
      const auto best = std::ranges::max_element(side, {}, [&](const auto& entry) {
        const Pin pin(side, entry.first, name);
        return std::tuple(!pin.lines.empty(), pin.is_of(installed), entry.second.is_lock,
                          entry.second.is_main, pin.is_exact());
      });
      return best == side.end() ? "" : best->first;
    };
    const auto key = best_in(now);
    const Pin head(now, key, name);
    Pin base(then, key, name);
    if (head.lines.empty() || base.lines.empty()) base = Pin(then, best_in(then), name);
    const auto* list = head.lines.empty() ? base.list : head.list;
    const bool is_followed =
        installed.empty()
            ? head.lines.empty() && (list->is_main || list->is_lock)
            : list->is_main || !head.is_exact() || head.is_of(installed) || base.is_of(installed);
    if (!is_followed || base.lines == head.lines) continue;
    base.add_to(installed.empty() ? difference.dropped : difference.base);
    if (!installed.empty()) difference.installed.insert(name);
    // An installer cannot tell whether a package from a URL is the one that is installed.
    const auto is_a_url = [](const auto& line) { return line.find('/') != std::string::npos; };
    if (!head.is_of(installed) && std::ranges::none_of(head.lines, is_a_url))
      head.add_to(difference.head);
    difference.files.insert(list->file);
  }
  return difference;
}

}  // namespace trainbench::inline engine
