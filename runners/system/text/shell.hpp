// Words and paths as a shell reads them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainbench::inline sys {

// Returns the word, quoted if a shell would otherwise interpret any of it.
std::string shell_word(std::string_view word);
std::string command_text(const std::vector<std::string>& words);
// Undoes command_text. It expands nothing, because a record's command must never reach a shell.
std::vector<std::string> split_command_text(std::string_view text);

// Returns a command to paste that names no user, because the shell fills in the home folder.
std::string pasteable_command(const std::vector<std::string>& words);

// Records name no user, so they spell the home folder as "~".
std::string abbreviate_home(std::string text);
std::string expand_home(std::string text);

// Returns an environment variable, or an empty string if it is not set.
std::string variable(const char* name);

}  // namespace trainbench::inline sys
