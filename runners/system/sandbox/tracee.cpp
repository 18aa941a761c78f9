#include "runners/system/sandbox/tracee.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <array>
#include <climits>
#include <cstring>
#include <fstream>

#include <fmt/format.h>

#include "runners/system/sandbox/private_view.hpp"

namespace trainbench::inline sys {
namespace {

constexpr std::array arguments{&user_regs_struct::rdi, &user_regs_struct::rsi,
                               &user_regs_struct::rdx, &user_regs_struct::r10,
                               &user_regs_struct::r8,  &user_regs_struct::r9};
constexpr std::uint64_t word_bytes = sizeof(long);

}  // namespace

Tracee::Tracee(pid_t thread) : thread_(thread) {
  ptrace(PTRACE_GETREGS, thread, nullptr, &given_);  // This fails only if the thread is dead.
  changed_ = given_;
}

std::uint64_t Tracee::argument(int index) const { return given_.*arguments.at(index); }

// Reads word by word, because some containers allow ptrace and forbid process_vm_readv.
std::string Tracee::bytes_at(std::uint64_t address, std::size_t size) const {
  std::string bytes;
  for (auto at = address - address % word_bytes; at < address + size; at += word_bytes) {
    errno = 0;
    const long word = ptrace(PTRACE_PEEKDATA, thread_, at, nullptr);
    if (errno != 0) fail_with(EFAULT);
    bytes.append(reinterpret_cast<const char*>(&word), word_bytes);
  }
  return bytes.substr(std::min(address % word_bytes, bytes.size()), size);
}

std::string Tracee::text_at(std::uint64_t address) const {
  for (std::string text; text.size() < PATH_MAX;) {
    const auto at = address + text.size();
    const auto more = bytes_at(at, word_bytes - at % word_bytes);
    text += more.substr(0, more.find('\0'));
    if (more.find('\0') != std::string::npos) return text;
  }
  fail_with(ENAMETOOLONG);
}

void Tracee::write(std::uint64_t address, std::string_view bytes) const {
  const auto end = address + bytes.size();
  const auto whole = bytes_at(address - address % word_bytes, address % word_bytes) +
                     std::string(bytes) + bytes_at(end, -end % word_bytes);
  for (std::size_t done = 0; done < whole.size(); done += word_bytes) {
    long word = 0;
    std::memcpy(&word, &whole[done], word_bytes);
    if (ptrace(PTRACE_POKEDATA, thread_, address - address % word_bytes + done, word) != 0)
      fail_with(EFAULT);
  }
}

std::string Tracee::path_of(int descriptor) const {
  std::error_code closed;
  auto path = std::filesystem::read_symlink(
      descriptor == AT_FDCWD ? fmt::format("/proc/{}/cwd", thread_)
                             : fmt::format("/proc/{}/fd/{}", thread_, descriptor),
      closed);
  if (closed) fail_with(EBADF);
  return path;
}

std::uint64_t Tracee::position_of(int descriptor) const {
  std::string label;
  std::uint64_t position = 0;
  std::ifstream(fmt::format("/proc/{}/fdinfo/{}", thread_, descriptor)) >> label >> position;
  return position;
}

void Tracee::replace(int index, std::uint64_t value) {
  changed_.*arguments.at(index) = value;
  rewritten_ = true;
}

std::uint64_t Tracee::push(std::string_view bytes) {
  stack_used_ += bytes.size() + 1;
  write(given_.rsp - stack_used_, std::string(bytes) + '\0');
  return given_.rsp - stack_used_;
}

void Tracee::answer(long result) {
  changed_ = given_;
  changed_.orig_rax = -1;
  changed_.rax = result;
  rewritten_ = false;
  result_ = result;
}

void Tracee::answer_and_seek(long result, std::uint64_t position) {
  changed_.orig_rax = SYS_lseek;
  replace(1, position);
  replace(2, SEEK_SET);
  result_ = result;
}

bool Tracee::resume() {
  if (rewritten_ || result_) ptrace(PTRACE_SETREGS, thread_, nullptr, &changed_);
  ptrace(rewritten_ ? PTRACE_SYSCALL : PTRACE_CONT, thread_, nullptr, nullptr);
  return rewritten_;
}

void Tracee::finish() const {
  user_regs_struct now{};
  ptrace(PTRACE_GETREGS, thread_, nullptr, &now);
  for (const auto argument : arguments) now.*argument = given_.*argument;
  if (result_) now.rax = *result_;
  ptrace(PTRACE_SETREGS, thread_, nullptr, &now);
}

}  // namespace trainbench::inline sys
