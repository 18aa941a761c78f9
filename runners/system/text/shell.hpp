// Words and paths as a shell reads them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace trainbench::inline sys {

// The word, quoted if a shell would otherwise read anything into it.
std::string shell_word(std::string_view word);
std::string command_text(const std::vector<std::string>& words);

// A command to paste, which names no user: the shell fills in the home folder.
std::string pasteable_command(const std::vector<std::string>& words);

// Records name no user, so they spell the home folder as "~".
std::string abbreviate_home(std::string text);
std::string expand_home(std::string text);

// From the environment; empty if it is not set.
std::string variable(const char* name);

}  // namespace trainbench::inline sys
