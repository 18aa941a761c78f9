#include "runners/system/process/process_tree.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <string>

#include <fmt/format.h>

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

struct Stat {
  TreeMember member;
  char state = 0;
  pid_t parent = 0;
};

std::optional<Stat> read_stat(const fs::path& folder) {
  std::string line;
  std::ifstream file(folder / "stat");
  if (!std::getline(file, line, '\0')) return std::nullopt;
  std::istringstream in(line.substr(line.rfind(')') + 1));  // The name may contain ')'.
  Stat stat{.member = {.pid = std::stoi(line)}};
  in >> stat.state >> stat.parent >> stat.member.group;
  constexpr int fields_before_rss = 18;
  std::string skipped;
  for (int i = 0; i < fields_before_rss; ++i) in >> skipped;
  in >> stat.member.resident_bytes;
  stat.member.resident_bytes *= sysconf(_SC_PAGESIZE);
  return stat;
}

double bytes_in(pid_t pid, const char* file, std::string_view field) {
  std::ifstream lines(fmt::format("/proc/{}/{}", pid, file));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(field)) return 1024 * std::stod(line.substr(field.size()));
  }
  return 0;
}

}  // namespace

std::vector<TreeMember> descendants_of(pid_t root) {
  std::multimap<pid_t, TreeMember> by_parent;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const auto name = entry.path().filename().string();
    if (std::isdigit(static_cast<unsigned char>(name.front())) == 0) continue;
    if (const auto stat = read_stat(entry)) by_parent.emplace(stat->parent, stat->member);
  }
  std::vector<TreeMember> tree{{.pid = root}};
  for (std::size_t i = 0; i < tree.size(); ++i) {
    const auto [first, last] = by_parent.equal_range(tree[i].pid);
    for (auto child = first; child != last; ++child) tree.push_back(child->second);
  }
  tree.erase(tree.begin());
  return tree;
}

double peak_resident_bytes(const std::vector<TreeMember>& tree) {
  const auto largest = std::ranges::max_element(tree, {}, &TreeMember::resident_bytes);
  double total = 0;
  for (const auto& member : tree) {
    total += &member == &*largest ? bytes_in(member.pid, "status", "VmHWM:")
                                  : bytes_in(member.pid, "smaps_rollup", "Private_Dirty:");
  }
  return total;
}

bool is_running(pid_t pid) {
  std::error_code gone;
  for (fs::directory_iterator thread(fmt::format("/proc/{}/task", pid), gone);
       thread != fs::directory_iterator(); thread.increment(gone)) {
    const auto stat = read_stat(*thread);
    if (stat && std::string_view("TtZX").find(stat->state) == std::string_view::npos) return true;
  }
  return false;
}

bool holds_lock(pid_t pid) {
  std::error_code gone;
  for (fs::directory_iterator file(fmt::format("/proc/{}/fd", pid), gone);
       file != fs::directory_iterator(); file.increment(gone)) {
    const auto number = file->path().filename().string();
    if (std::stoi(number) <= STDERR_FILENO) continue;
    std::ifstream details(fmt::format("/proc/{}/fdinfo/{}", pid, number));
    for (std::string line; std::getline(details, line);) {
      if (line.starts_with("lock:")) return true;
    }
  }
  return false;
}

std::set<fs::path> mapped_code(pid_t pid) {
  std::set<fs::path> files;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    const auto path = line.find('/');
    const bool executable = line[line.find(' ') + 3] == 'x';
    if (executable && path != std::string::npos) files.insert(line.substr(path));
  }
  return files;
}

}  // namespace trainbench::inline sys
