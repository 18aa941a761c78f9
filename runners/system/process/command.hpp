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
  std::filesystem::path folder;                           // An empty path means the current folder.
  std::map<std::string, std::string> env;                 // These are added to the environment.
  std::function<std::unique_ptr<Container>()> container;  // If set, it runs at each start.
};

// Splits as a shell would, expanding ~ and variables. `what` names the option in an error.
Command parse_command(const std::string& text, std::string_view what);

// Puts these folders first in each PYTHONPATH=... among the words, as in 'PYTHONPATH=src python
// train.py'. Such a word would otherwise switch bench's hook off.
void keep_on_python_path(std::span<std::string> words, const std::string& folders);

// Puts these folders before the PYTHONPATH that the command has or would inherit.
void put_on_python_path(Command& command, const std::string& folders);

// Returns the files that the arguments name, alone or as in --config=a.yaml, with links resolved.
std::vector<std::filesystem::path> files_named_by(const Command& command);

}  // namespace trainbench::inline sys
