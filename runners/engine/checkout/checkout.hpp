// Old commits, checked out into the cache.
//
// A checkout is a repository of its own, because `git worktree add` would leave an entry in the
// user's. It borrows their objects, and fetches what a shallow or blobless clone lacks from their
// remotes into its own store.
#pragma once

#include <memory>

#include "runners/engine/checkout/git.hpp"

namespace trainbench::inline engine {

// The merge base of HEAD and a revision. Throws InputError.
std::string merge_base(const Repository& repository, const std::string& revision);

struct Checkout {
  std::filesystem::path root;
  std::shared_ptr<Descriptor> lease;
};

// It comes with its submodules. `commit` is a hash. Each `variant` has a checkout of its own, which
// its users may change in the way that the text stands for. Throws InputError.
Checkout check_out(const Repository& repository, const std::string& commit,
                   const std::string& variant = {});

}  // namespace trainbench::inline engine
