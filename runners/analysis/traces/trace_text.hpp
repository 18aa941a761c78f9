// The text of a trace file, a piece at a time, whether or not it is gzipped.
#pragma once

#include <cstdint>
#include <filesystem>
#include <future>
#include <memory>
#include <streambuf>
#include <vector>

struct gzFile_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace trainbench::inline analysis {

// It counts unpacked bytes.
inline constexpr std::uint64_t max_trace_bytes = std::uint64_t{8} << 30;

// PyTorch's profiler does not escape the names that it writes, and prints `inf` and `N/A` without
// quotes. Those bytes are replaced on the way, so that a strict parser takes the rest.
class TraceText : public std::streambuf {
 public:
  // The constructor and every read may throw InputError.
  explicit TraceText(const std::filesystem::path& path);

 private:
  int_type underflow() override;
  std::vector<char> next_piece();
  void fill();
  char* repair(char* at, const char* stop, const char* end);

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::size_t filled_ = 0;
  std::size_t repaired_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t since_quote_ = 0;
  bool ended_ = false;
  bool quoted_ = false;
  std::vector<char> piece_;
  // Another thread unpacks and repairs the next piece while this one is parsed. It uses the members
  // above, so it must be destroyed first.
  std::future<std::vector<char>> next_;
};

// Decides by the first bytes. Anything that is not a regular file is left unread, and is no trace.
bool looks_like_a_trace(const std::filesystem::path& path);

}  // namespace trainbench::inline analysis
