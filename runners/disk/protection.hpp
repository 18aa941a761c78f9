// Keeps the disk as it is, whatever a launch writes, renames or deletes. docs/your-files.md
// compares the two ways.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "runners/process/enclosure.hpp"

namespace trainbench {

struct Protection {
  enum class Way { redirect, overlay };

  Way way = Way::redirect;
  std::vector<std::filesystem::path> writable;  // where writes are real
  std::vector<std::filesystem::path> grafts;    // links that should pass for the folders they name
  std::filesystem::path start;  // The launch begins here, and the grafts lead into the twin.
  std::filesystem::path start_twin;
  // The launch finds the contents of each second file under the name of the first.
  std::map<std::filesystem::path, std::filesystem::path> substitutes;
  std::filesystem::path shortcut;  // the library made of shortcut.cpp

  [[nodiscard]] std::unique_ptr<Enclosure> enclosure() const;
};

// The first way that is seen to work here, with `allowed` writable. Throws
// InputError if neither does.
Protection choose_protection(const std::vector<std::filesystem::path>& allowed,
                             const std::filesystem::path& programs);

// A cache for the compiled form of installed Python modules that came without one.
std::filesystem::path bytecode_folder();

// Whether this file exists only for the sake of protection, and so says nothing about a script.
bool belongs_to_protection(const std::filesystem::path& file);

}  // namespace trainbench
