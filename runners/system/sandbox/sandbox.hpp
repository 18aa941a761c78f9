// Keeps the disk as it is, whatever a launch writes, renames or deletes. docs/reference/method.md
// compares the two backends.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "runners/system/process/command.hpp"

namespace trainbench::inline sys {

struct Sandbox {
  enum class Backend { redirect, overlay };

  Backend backend = Backend::redirect;
  std::vector<std::filesystem::path> writable;  // Writes to these paths reach the real disk.
  // The launch sees each of these symlinks as the folder that it points to.
  std::vector<std::filesystem::path> linked_folders;
  // The launch begins in `start`, and the linked folders lead into `real_start`.
  std::filesystem::path start;
  std::filesystem::path real_start;
  // When the launch opens a key's path, it finds the contents of the value's file.
  std::map<std::filesystem::path, std::filesystem::path> substitutes;
  std::filesystem::path preload;  // This library is built from preload.cpp.

  // The command's variables say where its caches are.
  [[nodiscard]] std::unique_ptr<Container> container(const Command& command) const;
  // Makes every start of the command get a container of its own.
  void enclose(Command& command) const;
};

// Returns a sandbox with the first backend that works here, and with `allowed` writable. Throws
// InputError if neither works, or if the installation is incomplete.
Sandbox choose_sandbox(const std::vector<std::filesystem::path>& allowed,
                       const std::filesystem::path& programs);

// Returns the folder that caches bytecode for installed Python modules that came without any.
std::filesystem::path bytecode_folder();

// Returns whether this file is part of the sandbox, and so says nothing about a script.
bool belongs_to_sandbox(const std::filesystem::path& file);

}  // namespace trainbench::inline sys
