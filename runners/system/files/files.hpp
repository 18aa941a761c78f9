// Reading, atomic writing and locking.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace trainbench::inline sys {

inline constexpr std::uintmax_t max_file_bytes = std::uintmax_t{512} << 20;

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// Returns false, with errno set, if not everything could be written.
bool write_all(int descriptor, std::string_view bytes);

void read_in_chunks(const std::filesystem::path& path,
                    const std::function<void(std::string_view)>& take);
std::string read_file(const std::filesystem::path& path);
// Returns the text of a regular file, or an empty string for anything else.
std::string text_if_there(const std::filesystem::path& path);

// Readers see the old file or the new one, whatever happens to this process or the disk.
void write_atomically(const std::filesystem::path& path, std::string_view bytes);

// Throws now what write_atomically would throw later, and leaves an existing file as it is.
void check_writable(const std::filesystem::path& path);

// Locks a folder, which is created if need be, for as long as the descriptor lives.
enum class Sharing { shared, exclusive };
Descriptor lock_folder(const std::filesystem::path& folder, Sharing sharing = Sharing::exclusive);
Descriptor try_lock_folder(const std::filesystem::path& folder);

// Returns $TRAINBENCH_CACHE, or else the folder "trainbench" in the user's cache.
std::filesystem::path cache_folder();

// Makes the path absolute and follows its links, as far as it exists.
std::filesystem::path resolved(const std::filesystem::path& path);

// Copies a file, a link or a whole folder to a new name. The holes of a sparse file stay holes.
// Throws std::system_error.
void copy_sparsely(const std::filesystem::path& from, const std::filesystem::path& to);

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

// A new, empty folder, which is deleted with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(
      const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace trainbench::inline sys
