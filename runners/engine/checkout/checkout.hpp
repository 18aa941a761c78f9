// Checks old commits out into the cache.
//
// A checkout is a repository of its own, because `git worktree add` would leave an entry in the
// user's. It borrows their objects, and fetches what a shallow or blobless clone lacks from their
// remotes into its own store.
#pragma once

#include <memory>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// Returns the merge base of HEAD and the revision. Throws InputError.
std::string merge_base(const Repository& repository, const std::string& revision);

struct Checkout {
  std::filesystem::path root;
  std::shared_ptr<Descriptor> lease;
};

// Checks out the hash `commit` with its submodules. Each `variant` gets a checkout of its own, so
// callers that modify theirs in different ways do not share one. Throws InputError.
Checkout check_out(const Repository& repository, const std::string& commit,
                   const std::string& variant = {});

}  // namespace trainbench::inline engine
