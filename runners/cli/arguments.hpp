#pragma once

#include <string>
#include <vector>

namespace trainbench::inline cli {

// Parses the command line, without the program's name, and runs the command that it names.
int dispatch(const std::vector<std::string>& arguments);

}  // namespace trainbench::inline cli
