// The files from which an old commit runs.
#pragma once

#include <memory>
#include <vector>

#include "runners/engine/checkout/changed_files.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {

struct OldTree {
  std::filesystem::path root;      // This is today's checkout.
  std::filesystem::path checkout;  // It is empty for a side that is no old commit.
  ChangedFiles files;
  std::vector<std::filesystem::path> withheld;  // Today's side has these, and no commit does.
  bool was_built = false;
  bool has_own_packages = false;
  std::string doubt;  // It says why the two sides may not each have their own dependencies.
  std::string note;   // It names the changed requirements that one version satisfies on both sides.
  std::vector<std::shared_ptr<Descriptor>> leases;  // They keep its folders in the cache.
};

}  // namespace trainbench::inline engine
