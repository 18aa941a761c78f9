#include "runners/engine/checkout/checkout.hpp"

#include <algorithm>
#include <cstdlib>

#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_checkouts = 6;

// Creates a repository that reads the objects and the remotes of another.
class Borrower {
 public:
  Borrower(fs::path source, fs::path root) : source_(std::move(source)), root_(std::move(root)) {
    fs::create_directories(root_);
    std::vector<std::string> init{"init", "--quiet", "--template="};
    if (first_line(git(source_, {"rev-parse", "--show-object-format"})) == "sha256")
      init.emplace_back("--object-format=sha256");
    if (const auto made = git(root_, init); !made.ok)
      throw InputError("cannot make a repository in {}: {}", root_.string(), made.errors);
    write_atomically(root_ / ".git/objects/info/alternates",
                     part_of_source("objects").string() + "\n");
    if (const auto shallow = part_of_source("shallow"); fs::exists(shallow))
      fs::copy_file(shallow, root_ / ".git/shallow");
    borrow_remotes();
  }

  [[nodiscard]] Finished run(std::vector<std::string> words) const {
    return git(root_, std::move(words), settings_);
  }

  // Tries each remote until the fetch works.
  [[nodiscard]] bool fetch(const std::vector<std::string>& options,
                           const std::vector<std::string>& what) const {
    return std::ranges::any_of(git(source_, {"remote"}).lines, [&](const std::string& remote) {
      std::vector<std::string> words{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"};
      words.insert(words.end(), options.begin(), options.end());
      words.insert(words.end(), {"--", remote});
      words.insert(words.end(), what.begin(), what.end());
      return run(words).ok;
    });
  }

 private:
  [[nodiscard]] fs::path part_of_source(const std::string& name) const {
    return fs::weakly_canonical(source_ /
                                first_line(git(source_, {"rev-parse", "--git-path", name})));
  }

  // The settings go through the environment, so that a CI job's token is not written to the cache.
  void borrow_remotes() {
    auto count = std::strtol(variable("GIT_CONFIG_COUNT").c_str(), nullptr, 10);
    const auto* const wanted =
        R"(^(remote|url|http|credential|filter|protocol)\.|^(core\.sshcommand|lfs\.url)$)";
    for (const auto& line :
         git(source_, {"config", "--local", "--includes", "--get-regexp", wanted}).lines) {
      const auto space = line.find(' ');
      const auto key = line.substr(0, space);
      auto value = space == std::string::npos ? "true" : line.substr(space + 1);
      std::error_code not_local;
      if (key.ends_with(".url") && fs::is_directory(source_ / value, not_local))
        value = source_ / value;
      settings_[fmt::format("GIT_CONFIG_KEY_{}", count)] = key;
      settings_[fmt::format("GIT_CONFIG_VALUE_{}", count++)] = value;
    }
    settings_["GIT_CONFIG_COUNT"] = std::to_string(count);
  }

  fs::path source_;
  fs::path root_;
  std::map<std::string, std::string> settings_;
};

// NOLINTNEXTLINE(misc-no-recursion): as deep as the submodules are nested
void copy_tree(const fs::path& source, const std::string& commit, const fs::path& root) {
  const Borrower copy(source, root);
  if (resolve(root, commit).empty() && !copy.fetch({"--depth=1"}, {commit})) {
    not_found(source, fmt::format("commit {}", commit));
  }
  if (const auto done = copy.run({"checkout", "--quiet", "--detach", commit}); !done.ok) {
    throw InputError("cannot check out {:.12}: {}", commit, done.errors);
  }
  for (const auto& line : copy.run({"ls-files", "--stage"}).lines) {  // MODE HASH STAGE\tPATH
    constexpr std::string_view submodule = "160000 ";
    if (!line.starts_with(submodule)) continue;
    const auto path = line.substr(line.find('\t') + 1);
    if (fs::exists(source / path / ".git")) {
      const auto hash =
          line.substr(submodule.size(), line.find(' ', submodule.size()) - submodule.size());
      copy_tree(source / path, hash, root / path);
    } else if (!fs::is_directory(source / path) || !fs::is_empty(source / path)) {
      // The head no longer has it. If the base needs it and this fails, the launch says so.
      std::ignore = copy.run({"submodule", "update", "--init", "--recursive", "--", path});
    }
  }
}

std::string absent_submodules(const fs::path& root) {
  if (!fs::exists(root / ".gitmodules")) return {};
  std::string paths;
  for (const auto& line : git(root, {"submodule", "status", "--recursive"}).lines) {  // -HASH PATH
    if (line.starts_with('-')) paths += line.substr(line.find(' '));
  }
  return paths;
}

}  // namespace

std::string merge_base(const Repository& repository, const std::string& revision) {
  const auto commit = resolve(repository.root, revision);
  if (commit.empty()) not_found(repository.root, fmt::format("revision '{}'", revision));
  const std::vector<std::string> question{"merge-base", repository.commit, commit};
  auto base = first_line(git(repository.root, question));
  if (base.empty() && is_shallow(repository.root)) {
    const ScratchFolder scratch;
    const Borrower history(repository.root, scratch.path());
    if (history.fetch({"--unshallow", "--filter=tree:0"}, {}))
      base = first_line(history.run(question));
  }
  if (base.empty())
    not_found(repository.root, fmt::format("common ancestor of HEAD and '{}'", revision));
  return base;
}

Checkout check_out(const Repository& repository, const std::string& commit,
                   const std::string& variant) {
  // The text may come from a record, and becomes a path.
  if (commit.empty() || commit.find_first_not_of("0123456789abcdef") != std::string::npos) {
    not_found(repository.root, fmt::format("commit {}", commit));
  }
  const auto cache_directory = resolved(cache_folder() / "checkouts");
  const auto lock = lock_folder(cache_directory);
  // A checkout holds links to its project's data, and lacks the submodules that the project lacks.
  const auto entry =
      cache_directory /
      fmt::format("{}-{:.8}", commit,
                  digest(repository.root.string() + absent_submodules(repository.root) + variant));
  Checkout checkout{.root = entry / "tree",
                    .lease = std::make_shared<Descriptor>(lock_folder(entry, Sharing::shared))};
  if (!fs::exists(entry / "complete")) {
    fs::remove_all(checkout.root);
    copy_tree(repository.root, commit, checkout.root);
    write_atomically(entry / "complete", "");
  }
  fs::last_write_time(entry, fs::file_time_type::clock::now());
  evict_oldest(cache_directory, max_checkouts, [](const fs::path&) { return false; });
  return checkout;
}

}  // namespace trainbench::inline engine
