#pragma once

#include <memory>
#include <vector>

#include "runners/engine/checkout/changed_files.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {

struct BaseTree {
  std::filesystem::path root;      // The root is that of the head's checkout.
  std::filesystem::path checkout;  // A side that is not an old commit has no checkout.
  ChangedFiles files;
  std::vector<std::filesystem::path> withheld;  // The head has these, and no commit does.
  bool was_built = false;
  bool has_own_packages = false;
  std::string doubt;  // A doubt says why the sides may not each have their own dependencies.
  std::string note;   // A note names changed requirements that one version meets on both sides.
  std::vector<std::shared_ptr<Descriptor>> leases;  // The leases keep its folders in the cache.
};

}  // namespace trainbench::inline engine
