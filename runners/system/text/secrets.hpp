// The one redactor. Every writer passes its text through it: JSON, the terminal and each export.
//
// A secret is known in three ways: it is the value of a secret-looking variable or flag that this
// process has seen, it follows a secret-looking name in the text itself, or it has the shape of a
// well-known service's token.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainbench::inline sys {

struct Secret {
  std::size_t at = 0;
  std::size_t size = 0;
  std::string name;  // The variable or flag that holds the secret is named if it is known.
};

// Returns the secrets in order of position, with no overlaps.
std::vector<Secret> secrets_in(std::string_view text);

// Returns the text with "***" in place of each secret.
std::string redacted(std::string_view text);

// From now on these secrets are also found where no name is beside them. Those of the environment
// are known from the start.
void remember_secrets_in(const std::vector<std::string>& command);
void remember_secrets_in(std::string_view text);

}  // namespace trainbench::inline sys
