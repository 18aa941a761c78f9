// The caches in which a launch may keep what it downloads or compiles.
//
// People point a cache's variable at a scratch folder that also holds their checkpoints. So a
// cache is a folder together with the names that its own program gives to files there, and
// everything else in the folder is protected like any other file.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <map>
#include <regex>
#include <string>
#include <vector>

#include "runners/system/process/command.hpp"

namespace trainbench::inline sys {

class Caches {
 public:
  static constexpr const char* extensions_variable = "TORCH_EXTENSIONS_DIR";
  // Each of these names a folder that holds caches.
  static constexpr std::array variables{"XDG_CACHE_HOME",
                                        "HF_HOME",
                                        "HF_HUB_CACHE",
                                        "HUGGINGFACE_HUB_CACHE",
                                        "TRANSFORMERS_CACHE",
                                        "HF_DATASETS_CACHE",
                                        "HF_MODULES_CACHE",
                                        "TORCH_HOME",
                                        "PYTORCH_KERNEL_CACHE_PATH",
                                        "TORCHINDUCTOR_CACHE_DIR",
                                        extensions_variable,
                                        "TRITON_CACHE_DIR",
                                        "TRITON_HOME",
                                        "CUDA_CACHE_PATH",
                                        "CCACHE_DIR",
                                        "UV_CACHE_DIR",
                                        "JAX_COMPILATION_CACHE_DIR",
                                        "NUMBA_CACHE_DIR"};

  // Returns the caches that a command will use. Their folders may not exist yet. The result lives
  // as long as the process, because its patterns are slow to compile.
  static const Caches& of(const Command& command);

  // Returns whether a cache's program would create a file of this type and name.
  [[nodiscard]] bool may_add(const std::string& path, mode_t type) const;
  // Returns whether that program also changes or deletes this file, as it does locks and indexes.
  [[nodiscard]] bool may_change(const std::string& path) const;

  // A folder comes before those inside it.
  [[nodiscard]] std::vector<std::filesystem::path> folders() const;

 private:
  struct Cache {
    std::string folder;  // It ends in a slash.
    std::regex added;
    std::regex changed;
  };

  using Values = std::map<std::string, std::string>;

  explicit Caches(const Values& values);

  void add(const std::filesystem::path& folder, const char* added, const char* changed = "$^");

  std::vector<std::filesystem::path> precious_;  // No cache may hold one of these.
  std::vector<Cache> caches_;
};

}  // namespace trainbench::inline sys
