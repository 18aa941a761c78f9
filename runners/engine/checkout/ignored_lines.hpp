// People keep keys and local settings out of git on purpose, so no output quotes such a file.
#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace trainbench::inline engine {

// Collects the lines of the code and settings files that git ignores in the current repository.
class IgnoredLines {
 public:
  // Also reads the ignored files among `loaded`, however deep in an ignored folder they lie. The
  // redactor learns the secrets that all these files assign.
  explicit IgnoredLines(const std::set<std::filesystem::path>& loaded = {});

  // Returns a program's output or source with a placeholder for each line that quotes one.
  [[nodiscard]] std::string removed_from(const std::string& output) const;

 private:
  // Returns whether the text contains one of the lines, or is the start of one.
  [[nodiscard]] bool are_quoted_by(const std::string& text) const;

  std::set<std::string> lines_;
  std::set<std::string> public_lines_;
};

}  // namespace trainbench::inline engine
