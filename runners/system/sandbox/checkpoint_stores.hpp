// A checkpoint's cost depends on its disk. So where it is meant for another file system than the
// cache's, its private copy is kept on that one, in a hidden folder that goes with the Store.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>

namespace trainbench::inline sys {

class CheckpointStores {
 public:
  // `store` is the folder that holds the launch's other writes.
  explicit CheckpointStores(std::filesystem::path store);

  // Returns the folder for a file of this name that is meant for the real folder `destination`. It
  // is empty if the file is no checkpoint, or if the usual store will have to do.
  std::filesystem::path folder_for(const std::string& name,
                                   const std::filesystem::path& destination);
  // Returns whether a real path is one of these folders, or a file in one.
  [[nodiscard]] bool holds(const std::string& real) const;

  // Deletes the folders that belong to a store, even one that a power cut has left.
  static void remove_those_of(const std::filesystem::path& store);

 private:
  std::filesystem::path store_;
  std::map<dev_t, std::filesystem::path> folders_;
};

}  // namespace trainbench::inline sys
