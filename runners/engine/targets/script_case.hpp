// Derives the name and the id of a script's case from its command.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace trainbench::inline engine {

using Argv = std::vector<std::string>;

struct ScriptCase {
  std::string name;
  std::vector<std::pair<std::string, std::string>> parts;  // Each is a further axis and its value.

  [[nodiscard]] std::string id() const;
};

// Returns the words of a command that its case is named after. File names are made relative to
// `project`, or else to the current folder.
std::string text_of_name(Argv words, const std::filesystem::path& project);

// Returns any text as a part of an id. A secret is left out, so a new token keeps the baseline.
std::string plain_name(const std::string& text);
// A stored baseline may have an id that was made with the secret in it.
std::string unredacted_name(const std::string& text);

// Finds the words after the interpreter. Names leave the interpreter out, so it can be upgraded.
Argv::const_iterator after_python(const Argv& words);

// Returns whether the last part of a path matches a regular expression.
bool is_named(const std::string& word, const char* pattern);

}  // namespace trainbench::inline engine
