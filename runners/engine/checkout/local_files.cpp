#include "runners/engine/checkout/local_files.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "runners/engine/checkout/git.hpp"
#include "runners/system/sandbox/sandbox.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr int many_files = 100;

bool is_there(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path, unreadable));
}

// A file that was built from the head's sources must not stand in for the old commit's.
bool is_built(const fs::path& root, const fs::path& path) {
  static const std::set<fs::path> endings{".pyc", ".so", ".o", ".a"};
  auto folder = root;
  for (const auto& part : path) {
    // A folder named "build" with no build file beside it may be a class of images.
    const auto is_here = [&](const char* name) { return is_there(folder / name); };
    constexpr std::array recipes{".git", "setup.py", "pyproject.toml", "CMakeLists.txt",
                                 "Makefile"};
    if (part == "__pycache__" ||
        ((part == "build" || part == "dist") && std::ranges::any_of(recipes, is_here)))
      return true;
    folder /= part;
  }
  return endings.contains(path.extension());
}

bool is_compiled_program(const fs::path& file) {
  std::error_code gone;
  const auto status = fs::status(file, gone);
  if (!fs::is_regular_file(status) ||
      (status.permissions() & fs::perms::owner_exec) == fs::perms::none)
    return false;
  std::string start(4, '\0');
  std::ifstream(file).read(start.data(), std::ssize(start));
  return start == "\177ELF";
}

// A folder of data may be far too large to search, and one of programs is small.
void add_programs_in(const fs::path& root, const fs::path& path, std::set<fs::path>& programs) {
  constexpr int most_files = 5000;
  if (is_compiled_program(root / path)) programs.insert(path);
  if (is_environment(root / path) || is_inside(resolved(cache_folder()), root / path)) return;
  std::error_code failed;
  int seen = 0;
  for (fs::recursive_directory_iterator entry(root / path, failed), end;
       entry != end && ++seen <= most_files; entry.increment(failed)) {
    if (is_environment(*entry)) entry.disable_recursion_pending();
    if (is_compiled_program(*entry)) programs.insert(entry->path().lexically_relative(root));
  }
}

std::vector<fs::path> listed_paths(const fs::path& root, const std::vector<std::string>& options) {
  std::vector<std::string> repositories{""};
  if (fs::exists(root / ".gitmodules")) {
    std::ranges::move(
        git(root, {"submodule", "foreach", "--quiet", "--recursive", R"(echo "$displaypath")"})
            .lines,
        std::back_inserter(repositories));
  }
  std::vector<std::string> words{"ls-files", "--others", "--exclude-standard", "--directory"};
  words.insert(words.end(), options.begin(), options.end());
  std::vector<fs::path> paths;
  for (const fs::path repository : repositories) {
    for (const auto& line : git(root / repository, words).lines)
      paths.push_back(repository / (line.ends_with('/') ? line.substr(0, line.size() - 1) : line));
  }
  std::erase_if(paths, belongs_to_sandbox);  // A live launch may keep its checkpoints here.
  return paths;
}

std::vector<fs::path> untracked_paths(const fs::path& root) {
  return listed_paths(root, {"--no-empty-directory"});
}

std::set<fs::path> data_folders_in(const fs::path& root, const ChangedFiles& files,
                                   const SharingPlan& plan) {
  std::map<fs::path, int> ignored_files;
  for (auto path : plan.ignored) {
    while (!(path = path.parent_path()).empty()) ++ignored_files[path];
  }
  std::erase_if(ignored_files, [](const auto& folder) { return folder.second < many_files; });
  if (ignored_files.empty()) return {};
  const auto rule_out = [&](fs::path path) {
    while (!(path = path.parent_path()).empty()) ignored_files.erase(path);
  };
  rule_out(fs::current_path().lexically_relative(root) / "file");
  std::ranges::for_each(files.changed, rule_out);
  std::ranges::for_each(plan.programs, rule_out);
  std::ranges::for_each(untracked_paths(root), rule_out);
  // Code finds its neighbours from its real path, and a link may lead to a file that has changed.
  for (const auto& [path, mode] : files.modes) {
    if (mode != "100644" || path.extension() == ".py" || path.extension() == ".sh") rule_out(path);
  }
  for (const auto& path : plan.ignored) {
    if (is_built(root, path)) rule_out(path);
  }
  std::set<fs::path> folders;
  for (const auto& [folder, count] : ignored_files) {
    if (!ignored_files.contains(folder.parent_path())) folders.insert(folder);
  }
  return folders;
}

}  // namespace

std::vector<fs::path> ignored_paths(const fs::path& root) {
  return listed_paths(root, {"--ignored"});
}

SharingPlan plan_sharing(const fs::path& root, const ChangedFiles& files, bool has_a_build) {
  SharingPlan plan{.ignored = ignored_paths(root)};
  if (has_a_build) return plan;
  if (!files.compiled_source().empty()) {
    for (const auto& path : plan.ignored) add_programs_in(root, path, plan.programs);
  }
  plan.data_folders = data_folders_in(root, files, plan);
  return plan;
}

LocalFiles::LocalFiles(fs::path root, fs::path checkout, SharingPlan plan)
    : root_(std::move(root)),
      checkout_(std::move(checkout)),
      plan_(std::move(plan)),
      lock_(lock_folder(checkout_ / ".git")) {
  std::ifstream list(list_file());
  for (std::string path; std::getline(list, path, '\0');) {
    std::error_code other;
    if (fs::read_symlink(checkout_ / path, other) != (root_ / path).lexically_normal()) continue;
    if (is_there(root_ / path)) {
      links_.insert(path);
    } else {
      fs::remove(checkout_ / path);
    }
  }
}

void LocalFiles::unlink_all() {
  for (const auto& path : std::exchange(links_, {})) fs::remove(checkout_ / path);
  fs::remove(list_file());
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a withheld program lies
void LocalFiles::add_link(const fs::path& path) {
  if (const auto program = plan_.programs.lower_bound(path);
      program != plan_.programs.end() && is_inside(*program, path)) {
    if (*program == path) return;
    fs::create_directories(checkout_ / path);
    for (const auto& entry : fs::directory_iterator(root_ / path))
      add_link(path / entry.path().filename());
    return;
  }
  if (is_there(checkout_ / path) || !is_there(root_ / path)) return;
  std::ofstream(list_file(), std::ios::app) << path.native() << '\0';
  fs::create_symlink((root_ / path).lexically_normal(), checkout_ / path);
  links_.insert(path);
}

void LocalFiles::link(const fs::path& path) {
  fs::path part;
  for (const auto& name : path) {
    part /= name;
    add_link(part);
    if (!fs::is_directory(fs::symlink_status(checkout_ / part))) return;
  }
}

// A script may read ../data, so the project's sibling folders are linked too.
void LocalFiles::link_neighbours() {
  constexpr int most = 1000;
  const auto itself = checkout_.parent_path() / root_.filename();
  if (!is_there(itself)) fs::create_symlink(checkout_.filename(), itself);
  std::error_code unreadable;
  int seen = 0;
  for (const auto& entry : fs::directory_iterator(root_.parent_path(), unreadable)) {
    if (++seen > most) return;
    add_link(".." / entry.path().filename());
  }
}

void LocalFiles::link_ignored() {
  for (const auto& folder : plan_.data_folders) {
    if (!fs::is_symlink(checkout_ / folder)) fs::remove_all(checkout_ / folder);
    fs::create_directories((checkout_ / folder).parent_path());
    add_link(folder);
  }
  for (const auto& path : plan_.ignored) {
    if (is_built(root_, path) || !is_inside(resolved((checkout_ / path).parent_path()), checkout_))
      continue;
    std::error_code a_file_is_in_the_way;
    fs::create_directories((checkout_ / path).parent_path(), a_file_is_in_the_way);
    if (!a_file_is_in_the_way) add_link(path);
  }
  link_neighbours();
}

std::vector<fs::path> LocalFiles::withheld() const {
  auto paths = untracked_paths(root_);
  paths.insert(paths.begin(), plan_.ignored.begin(), plan_.ignored.end());
  paths.insert(paths.begin(), plan_.programs.begin(), plan_.programs.end());
  std::erase_if(paths, [&](const fs::path& path) {
    return path.filename() == "__pycache__" || path.extension() == ".pyc" ||
           is_there(checkout_ / path);
  });
  return paths;
}

std::vector<fs::path> LocalFiles::folders() const {
  std::vector<fs::path> folders;
  for (const auto& path : links_) {
    const bool plain = fs::is_directory(fs::symlink_status(root_ / path));
    if (plain && *path.begin() != ".." && !is_environment(root_ / path))
      folders.push_back(checkout_ / path);
  }
  return folders;
}

bool is_local_module(const fs::path& file, const fs::path& root) {
  static std::map<fs::path, bool> known;
  if (file.extension() != ".py" || is_built(root, file.lexically_relative(root))) return false;
  const auto [entry, added] = known.try_emplace(file);
  for (auto folder = file.parent_path(); added && !entry->second && is_inside(folder, root);
       folder = folder.parent_path()) {
    entry->second =
        fs::exists(folder / ".git") && git(folder, {"check-ignore", "--quiet", "--", file}).ok;
    if (folder == root) break;
  }
  return entry->second;
}

bool is_environment(const fs::path& folder) {
  std::error_code unreadable;
  return fs::exists(folder / "pyvenv.cfg", unreadable) ||
         fs::exists(folder / "conda-meta", unreadable);
}

}  // namespace trainbench::inline engine
