// What a script's case is called.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace trainbench::inline engine {

using Words = std::vector<std::string>;

struct ScriptCase {
  std::string name;
  std::vector<std::pair<std::string, std::string>> parts;  // further axes, and its value on each

  [[nodiscard]] std::string id() const;
};

// A case is named after these words of its command. Names of files are relative to `project`, or
// else the current folder.
std::string text_of_name(Words words, const std::filesystem::path& project);

// Returns any text as a part of an id. A secret is left out, so a new token keeps the baseline.
std::string plain_name(const std::string& text);
// A stored baseline may have an id that was made with the secret in it.
std::string unredacted_name(const std::string& text);

// What follows the interpreter, which is left out of names so that it may be upgraded.
Words::const_iterator after_python(const Words& words);

// Whether the last part of a path matches a regular expression.
bool is_named(const std::string& word, const char* pattern);

}  // namespace trainbench::inline engine
