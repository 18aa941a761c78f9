#include "runners/engine/targets/target.hpp"

#include <algorithm>
#include <array>

#include "runners/engine/checkout/generated_modules.hpp"
#include "runners/engine/checkout/installed_copies.hpp"
#include "runners/engine/checkout/installed_extensions.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/engine/checkout/local_files.hpp"
#include "runners/system/files/digest.hpp"
#include "runners/system/machine/host.hpp"
#include "runners/system/sandbox/caches.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t max_rivals_builds = 16;

// Returns whether the file is the project's own. An environment that merely sits inside the
// checkout (.venv, a conda prefix) holds other people's code, and so may bench's cache.
bool is_project_file(const fs::path& path, const fs::path& root) {
  if (!is_inside(path, root) || is_inside(path, fs::weakly_canonical(cache_folder()))) return false;
  for (auto folder = path.parent_path(); folder != root; folder = folder.parent_path()) {
    if (is_environment(folder)) return false;
  }
  return true;
}

// To a launch, a link from an old checkout to the head's files may look like a folder.
fs::path where_it_lies(const fs::path& file, const Side& side) {
  std::error_code gone;
  return side.tree.checkout.empty() || !is_inside(file, side.tree.checkout)
             ? file
             : fs::weakly_canonical(file, gone);
}

bool user_tunes_the_allocator(const Command& command) {
  constexpr std::array names{"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"};
  return std::ranges::any_of(names, [&](const char* name) {
    const auto sets_it = [&](const std::string& word) { return word.starts_with(name); };
    return !variable(name).empty() || std::ranges::any_of(command.argv, sets_it);
  });
}

}  // namespace

// By default glibc hands freed memory back to the kernel at moments that depend on a process's
// history, and the page faults that follow make equal launches differ.
Side probe_with_steady_allocator(Program program) {
  const bool ours = !user_tunes_the_allocator(program.command);
  if (ours) {
    program.command.env["MALLOC_MMAP_THRESHOLD_"] = std::to_string(32 << 20);
    program.command.env["MALLOC_TRIM_THRESHOLD_"] = std::to_string(1 << 30);
  }
  auto side = probe(program);
  if (ours) side.origin.environment.details["malloc"] = "mmap above 32 MiB, trim above 1 GiB";
  return side;
}

Side Target::open(Command command, const Setup& setup, Seconds timeout) const {
  return probe_with_steady_allocator(
      {.command = std::move(command), .setup = setup, .timeout = timeout});
}

Side Target::open_head(const Setup& setup, Seconds timeout) const {
  auto side = open_and_keep(setup, timeout);
  head_ = side.handshake;
  if (repository_) {
    side.origin.commit = repository_->commit;
    side.origin.dirty = repository_->dirty;
  }
  return side;
}

// A rival may build an extension of the same name as the head's from other sources or flags.
Side Target::open_rival(const Side& head) const {
  auto rival = command();
  const auto builds = resolved(cache_folder() / "extensions");
  const auto own = builds / digest(fs::current_path().string() + command_text(rival.argv));
  std::shared_ptr<Descriptor> lease;
  {
    const auto lock = lock_folder(builds);
    lease = std::make_shared<Descriptor>(lock_folder(own, Sharing::shared));
    fs::last_write_time(own, fs::file_time_type::clock::now());
    evict_oldest(builds, max_rivals_builds, [](const fs::path&) { return false; });
  }
  override_variable(rival, Caches::extensions_variable, own);
  auto side = open(std::move(rival), head.program.setup, head.program.timeout);
  side.tree.leases.push_back(lease);
  return side;
}

Side Target::open_kept(const Origin& origin, const Side& head) const {
  const auto kept = find_kept_worker(origin.worker_cache_key);
  if (!kept) throw InputError("its worker is not in this machine's cache");
  auto side = open(kept->command, head.program.setup, head.program.timeout);
  side.lease = kept->lease;
  return side;
}

Side Target::open_commit(const std::string& commit, const Setup& setup, Seconds timeout) const {
  if (!repository_) throw InputError("the worker's sources are not in a git repository");
  auto base = base_code(commit);
  Side side;
  try {
    side = open(base.command, setup, timeout);
  } catch (const InputError& error) {
    const auto failure = fmt::format("{}\nThat was commit {:.12}", error.what(), commit);
    if (is_a_crash(failure)) throw BaseFails(failure, blame_for(base.tree, failure));
    throw InputError("{}{}", failure,
                     lacks_a_build() ? ". If it has to be built first, give --build COMMAND" : "");
  }
  side.tree = std::move(base.tree);
  side.origin.commit = commit;
  if (!is_inside(side.handshake.program, side.tree.checkout)) {
    throw InputError(
        "{} is not part of commit {:.12}, so it is the new code; compare with a commit that has "
        "it, and name it by a path inside the repository",
        side.handshake.program, commit);
  }
  if (const auto file = borrowed_from_head(side)) {
    throw InputError("commit {:.12} loads {}", commit, *file);
  }
  return side;
}

std::string Target::blame_for(const BaseTree& tree, const std::string& failure) const {
  if (tree.checkout.empty()) return {};
  std::set<fs::path> sources;
  for (const fs::path file : head_.files) sources.insert(file.lexically_relative(tree.root));
  for (const auto& file : inputs()) sources.insert(file.lexically_relative(tree.root));
  return tree.doubt.empty() ? fault_of_ours(tree, failure, sources) : tree.doubt;
}

std::optional<std::string> Target::borrowed_from_head(const Side& base) const {
  const auto& root = base.tree.root;
  const auto& checkout = base.tree.checkout;
  if (checkout.empty()) return std::nullopt;
  const auto compiled = base.tree.files.compiled_source();
  for (const auto& name : base.loaded) {
    const auto file = where_it_lies(name, base);
    if (is_inside(file, checkout)) continue;
    if (is_project_file(file, root) && !may_share(file))
      return file.string() + " from the new checkout";
    if (const auto original = changed_original_of(file, root, checkout)) {
      return fmt::format(
          "the same installed copy of {} as the new code, although that file has changed; install "
          "your project with `pip install -e`",
          original->string());
    }
    if (!compiled.empty() && is_installed_extension_of(root, file)) {
      return fmt::format(
          "the same installed build of {} as the new code, although {} has changed; build it "
          "inside your checkout, and give that command to --build",
          file.filename().string(), compiled.string());
    }
  }
  return std::nullopt;
}

std::string Target::doubt_about(const Side& base) const {
  const auto& tree = base.tree;
  if (tree.checkout.empty() || !tree.doubt.empty()) return tree.doubt;
  std::set<fs::path> own;
  std::set<fs::path> shared;
  for (const auto& name : base.loaded) {
    const auto file = where_it_lies(name, base);
    if (is_inside(file, tree.checkout)) {
      own.insert(file.lexically_relative(tree.checkout));
    } else if (is_project_file(file, tree.root)) {
      shared.insert(file.lexically_relative(tree.root));
    }
  }
  for (const auto& module : shared) {
    const auto origin = changed_origin_of(module, tree.root, tree.files, own);
    if (origin.empty()) continue;
    return fmt::format(
        "both sides load the new {}, which seems to be generated from {}, and that has changed; "
        "give --build the command that generates it",
        module.string(), origin.string());
  }
  return {};
}

Argv Target::selecting(const CaseKey& key) const {
  Argv words{"--suite", key.suite, "--scale", key.scale};
  for (const auto& [axis, value] : key.axes)
    words.insert(words.end(), {"--axis", fmt::format("{}={}", axis, value)});
  return words;
}

Footprint footprint_of(const Side& side) {
  Footprint footprint{.inputs = files_named_by(side.program.command), .start = side.opened};
  for (const auto& file : side.files) footprint.at_handshake.insert(where_it_lies(file, side));
  for (const auto& file : side.loaded) footprint.later.insert(where_it_lies(file, side));
  std::erase_if(footprint.later, belongs_to_machine);
  return footprint;
}

void update_fingerprint(Side& side) {
  if (!side.origin.files.empty() && side.fingerprinted == side.loaded.size()) return;
  const auto footprint = footprint_of(side);
  take_fingerprint(footprint, side.origin);
  side.sources.merge(sources_of(footprint));
  side.fingerprinted = side.loaded.size();
}

}  // namespace trainbench::inline engine
