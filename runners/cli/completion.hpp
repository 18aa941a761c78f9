// The shell's completion script only asks `bench`, so it never falls behind the flags.
#pragma once

#include <CLI/CLI.hpp>

namespace trainbench::inline cli {

int completion_command(const std::string& shell);

// `words` follow the program's name, and the last is being typed. Prints what it could become, and
// nothing where a file's name would do.
int completer_main(const CLI::App& app, const std::vector<std::string>& words);

}  // namespace trainbench::inline cli
