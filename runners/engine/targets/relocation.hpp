// Moves a user's command into the checkout of an old commit.
#pragma once

#include "runners/engine/checkout/local_files.hpp"
#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {

struct Relocation {
  std::filesystem::path root;  // The root is that of the head's checkout.
  std::filesystem::path checkout;
  std::filesystem::path folder;  // A moved command runs here, relative to the checkout.

  [[nodiscard]] std::string moved(const std::string& given) const;
  [[nodiscard]] Command moved(Command command) const;
};

// A path that git does not hold is an environment or data, and both sides use the same one. It is
// linked into the checkout and not rewritten, because a word may only look like a path.
void share_untracked(std::string& word, const std::filesystem::path& folder,
                     const std::filesystem::path& checkout, LocalFiles& local);

}  // namespace trainbench::inline engine
