// A thread that is stopped at the start of a system call. Failures are thrown as std::system_error.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace trainbench::inline sys {

class Tracee {
 public:
  explicit Tracee(pid_t thread);

  [[nodiscard]] pid_t thread() const { return thread_; }
  [[nodiscard]] long number() const { return static_cast<long>(given_.orig_rax); }
  [[nodiscard]] std::uint64_t argument(int index) const;
  [[nodiscard]] int integer(int index) const { return static_cast<int>(argument(index)); }

  [[nodiscard]] std::string text_at(std::uint64_t address) const;
  [[nodiscard]] std::string bytes_at(std::uint64_t address, std::size_t size) const;
  void write(std::uint64_t address, std::string_view bytes) const;

  // Returns the path of a descriptor, or of the current folder for AT_FDCWD.
  [[nodiscard]] std::string path_of(int descriptor) const;
  [[nodiscard]] std::uint64_t position_of(int descriptor) const;

  void replace(int index, std::uint64_t value);
  // Copies the bytes and a zero to the thread's stack for this call, and returns their address.
  std::uint64_t push(std::string_view bytes);
  void replace_with_text(int index, const std::string& text) { replace(index, push(text)); }
  // Skips the system call, and makes it return `result`.
  void answer(long result);
  // Replaces the system call with a seek to `position`, and makes it return `result`.
  void answer_and_seek(long result, std::uint64_t position);

  // Lets the thread go on. If this returns true it stops once more, for finish().
  [[nodiscard]] bool resume();
  // Restores the arguments, because programs count on a system call leaving them as they were.
  void finish() const;

 private:
  pid_t thread_;
  user_regs_struct given_{};
  user_regs_struct changed_{};
  std::uint64_t stack_used_ = 128;  // A function may be using the 128-byte red zone.
  bool rewritten_ = false;
  std::optional<long> result_;
};

}  // namespace trainbench::inline sys
