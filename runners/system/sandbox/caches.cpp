#include "runners/system/sandbox/caches.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "runners/system/files/files.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

// Finds the same name as Python's getpass.getuser().
std::string user_name(const Command& command) {
  for (const char* name : {"LOGNAME", "USER", "LNAME", "USERNAME"}) {
    if (auto value = variable_in(command, name); !value.empty()) return value;
  }
  const auto* entry = getpwuid(getuid());
  return entry == nullptr ? "uid_" + std::to_string(getuid()) : entry->pw_name;
}

}  // namespace

const Caches& Caches::of(const Command& command) {
  Values values{{"USER", user_name(command)}, {"PWD", resolved("." / command.folder)}};
  for (const char* name : {"HOME", "TMPDIR"}) values[name] = variable_in(command, name);
  for (const char* name : variables) values[name] = variable_in(command, name);
  static std::map<Values, Caches> known;
  if (!known.contains(values)) known.emplace(values, Caches(values));
  return known.at(values);
}

// The patterns match a path from the cache's folder. In those for added files, a folder's name
// ends in "/" and a link's in "@", as `ls -F` prints them. A temporary file need not match: it is
// copied in when it is renamed to a name that does.
Caches::Caches(const Values& values) {
  const auto set_or = [&](const char* name, const fs::path& usual) {
    const auto& value = values.at(name);
    return value.empty() ? usual : fs::path(values.at("PWD")) / expand_home(value);
  };
  const auto home = set_or("HOME", "/");
  const auto cache = set_or("XDG_CACHE_HOME", home / ".cache");
  const auto hugging_face = set_or("HF_HOME", cache / "huggingface");
  const auto hub = set_or("HF_HUB_CACHE", set_or("HUGGINGFACE_HUB_CACHE", hugging_face / "hub"));
  precious_ = {".", home, set_or("TMPDIR", "/tmp")};
  // The command may have moved these two, and the user's own are no less precious for that.
  for (const char* name : {"HOME", "TMPDIR"}) {
    if (!variable(name).empty()) precious_.emplace_back(variable(name));
  }
  // A snapshot holds only links. A plain file there is a model that a script saved by mistake.
  for (const auto& folder : std::set{hub, set_or("TRANSFORMERS_CACHE", hub)}) {
    add(folder,
        R"((models|datasets|spaces|kernels)--[^/]+/)"
        R"(((blobs|refs|trees|\.no_exist)/.*|snapshots/(.*[/@])?)?)"
        R"(|\.locks/.*|blobs/([0-9a-f]{2}/.*|\.[^/]+)|version\w*\.txt|CACHEDIR\.TAG)",
        R"(\.locks/.*|\w+--[^/]+/blobs/[^/]+\.incomplete)");
  }
  add(set_or("HF_DATASETS_CACHE", hugging_face / "datasets"),
      R"(downloads/(extracted/)?[0-9a-f]{64}.*|[^/]+\.lock)"
      R"(|([^/]+/){2}\d+\.\d+\.\d+/([0-9a-f]{16}.*)?)",
      R"([^/]+\.lock|([^/]+/){3}[0-9a-f]{16,}(\.incomplete(/.*)?|[^/]*\.lock))");
  add(set_or("HF_MODULES_CACHE", hugging_face / "modules"),
      R"(__init__\.py|(transformers|datasets|evaluate|diffusers)_modules/.*)");
  add(set_or("TORCH_HOME", cache / "torch") / "hub",
      R"(checkpoints/.*|trusted_list|[^/]+_[^/]+_[^/]+/.*)");
  add(set_or("PYTORCH_KERNEL_CACHE_PATH", cache / "torch/kernels"), R"([^/]+_arch\d[^/]+)");
  add(set_or("TORCHINDUCTOR_CACHE_DIR",
             set_or("TMPDIR", "/tmp") / ("torchinductor_" + values.at("USER"))),
      R"(\w\w/\w{40,}.*|(fxgraph|aotautograd|triton|locks|precompiled_headers)/.*)"
      R"(|cache/[0-9a-f]{64})",
      "locks/.*");
  // A build's file named "lock" stays private. Left by a launch that is ended early, it would
  // make the user's next job wait for ever.
  constexpr const char* built =
      R"(([^/]+/){1,2}(build\.ninja|\.ninja_\w+|main\.cpp|cuda\.cu|[^/]+\.(o|o\.d|so)))";
  add(set_or(extensions_variable, cache / "torch_extensions"), built, built);
  add(set_or("TRITON_CACHE_DIR", set_or("TRITON_HOME", home) / ".triton/cache"),
      R"(([A-Z2-7]{52}|[0-9a-f]{32,64}|[\w-]{43})/.*)");
  constexpr const char* kernels = "index|[0-9a-f]/[0-9a-f]/[0-9a-f]{8,}";
  add(set_or("CUDA_CACHE_PATH", home / ".nv/ComputeCache"), kernels, kernels);
  constexpr const char* objects = R"(([0-9a-f]/)+(stats|CACHEDIR\.TAG|\w{28,}))";
  add(set_or("CCACHE_DIR", cache / "ccache"), objects, objects);
  add(set_or("UV_CACHE_DIR", cache / "uv"),
      R"((archive|wheels|sdists|simple|interpreter|git|flat-index)-v\d+/.*)");
  add(cache / "matplotlib", R"(fontlist-[^/]+\.json)");
  add(set_or("JAX_COMPILATION_CACHE_DIR", {}),
      R"([^/]+-[0-9a-f]{64}(-cache|-atime)?|xla_gpu_[^/]+(/.*)?)");
  constexpr const char* functions = R"([^/]+/[^/]+\.nb[ic])";
  add(set_or("NUMBA_CACHE_DIR", {}), functions, functions);
}

void Caches::add(const fs::path& folder, const char* added, const char* changed) {
  if (folder.empty()) return;
  const auto real = resolved(folder);
  const auto holds = [&](const fs::path& precious) { return is_inside(resolved(precious), real); };
  if (real.empty() || std::ranges::any_of(precious_, holds)) return;
  caches_.push_back({real.native() + '/', std::regex(added), std::regex(changed)});
}

bool Caches::may_add(const std::string& path, mode_t type) const {
  if (!S_ISREG(type) && !S_ISDIR(type) && !S_ISLNK(type)) return false;
  const auto* const ending = S_ISDIR(type) ? "/" : S_ISLNK(type) ? "@" : "";
  return std::ranges::any_of(caches_, [&](const Cache& cache) {
    return path.starts_with(cache.folder) &&
           std::regex_match(path.substr(cache.folder.size()) + ending, cache.added);
  });
}

bool Caches::may_change(const std::string& path) const {
  return std::ranges::any_of(caches_, [&](const Cache& cache) {
    return path.starts_with(cache.folder) &&
           std::regex_match(path.substr(cache.folder.size()), cache.changed);
  });
}

std::vector<fs::path> Caches::folders() const {
  std::set<fs::path> folders;
  for (const auto& cache : caches_) folders.insert(fs::path(cache.folder).parent_path());
  return {folders.begin(), folders.end()};
}

}  // namespace trainbench::inline sys
