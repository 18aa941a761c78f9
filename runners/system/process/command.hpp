#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runners/system/process/container.hpp"

namespace trainbench::inline sys {

struct Command {
  std::vector<std::string> argv;
  std::filesystem::path folder;            // An empty path means the current folder.
  std::map<std::string, std::string> env;  // These are added to the environment.
  // If set, it runs at each start, and is given the command as it then is.
  std::function<std::unique_ptr<Container>(const Command&)> container;
};

// Splits as a shell would, expanding ~ and variables. `what` names the option in an error.
Command parse_command(const std::string& text, std::string_view what);

// Returns the value that the command's program will see, after any `env` among its words. It is
// empty if the variable is not set.
std::string variable_in(const Command& command, const std::string& name);
// Sets a variable, also where the command's own words would override that.
void override_variable(Command& command, const std::string& name, const std::string& value);

// Puts these folders first in each PYTHONPATH=... among the words, as in 'PYTHONPATH=src python
// train.py'. Such a word would otherwise switch bench's hook off.
void keep_on_python_path(std::span<std::string> words, const std::string& folders);

// Puts these folders before the PYTHONPATH that the command has or would inherit.
void put_on_python_path(Command& command, const std::string& folders);

// Returns the files that the arguments name, alone or as in --config=a.yaml, with links resolved.
std::vector<std::filesystem::path> files_named_by(const Command& command);

}  // namespace trainbench::inline sys
