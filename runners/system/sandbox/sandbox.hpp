// Keeps the disk as it is, whatever a launch writes, renames or deletes. docs/your-files.md
// compares the two ways.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "runners/system/process/container.hpp"

namespace trainbench::inline sys {

struct Sandbox {
  enum class Backend { redirect, overlay };

  Backend backend = Backend::redirect;
  std::vector<std::filesystem::path> writable;  // where writes are real
  std::vector<std::filesystem::path>
      linked_folders;  // links that should pass for the folders they name
  std::filesystem::path
      start;  // The launch begins here, and the linked folders lead into `real_start`.
  std::filesystem::path real_start;
  // The launch finds the contents of each second file under the name of the first.
  std::map<std::filesystem::path, std::filesystem::path> substitutes;
  std::filesystem::path preload;  // the library made of preload.cpp

  [[nodiscard]] std::unique_ptr<Container> container() const;
};

// The first way that is seen to work here, with `allowed` writable. Throws
// InputError if neither does.
Sandbox choose_sandbox(const std::vector<std::filesystem::path>& allowed,
                       const std::filesystem::path& programs);

// A cache for the compiled form of installed Python modules that came without one.
std::filesystem::path bytecode_folder();

// Whether this file exists only for the sake of protection, and so says nothing about a script.
bool belongs_to_sandbox(const std::filesystem::path& file);

}  // namespace trainbench::inline sys
