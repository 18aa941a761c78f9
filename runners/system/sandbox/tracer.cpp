// The sandbox backend that needs no namespace and no privilege. A seccomp filter stops every system
// call that names a file, in any program of the launch, and the supervisor points it at a
// PrivateView. If the supervisor dies, the kernel kills the launch, so no call gets through unseen.
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "runners/system/sandbox/backends.hpp"
#include "runners/system/sandbox/calls.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace fs = std::filesystem;
namespace {

void check(long result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
}

class Filter {
 public:
  Filter() {
    // The numbers are io_uring_setup, openat2 and fchmodat2. Programs do without them, as on an
    // older kernel, and without any call that is newer than this code.
    constexpr std::array<std::uint32_t, 4> unknown{SYS_open_by_handle_at, 425, 437, 452};
    constexpr std::uint32_t newest_known = 462;
    constexpr std::uint32_t absent = SECCOMP_RET_ERRNO | ENOSYS;
    load(offsetof(seccomp_data, arch));
    unless(BPF_JEQ, AUDIT_ARCH_X86_64, absent);
    load(offsetof(seccomp_data, nr));
    when(BPF_JGT, newest_known, absent);
    for (const auto number : unknown) when(BPF_JEQ, number, absent);
    for_call(SYS_openat, [&] {
      load_argument(2);
      when(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, SECCOMP_RET_TRACE);
      allow_preloaded_read();
    });
    for_call(SYS_newfstatat, [&] {
      load_argument(3);
      when(BPF_JSET, AT_EMPTY_PATH, SECCOMP_RET_ALLOW);  // glibc implements fstat this way.
      allow_preloaded_read();
    });
    for (const auto& call : Calls::all()) when(BPF_JEQ, call.number, SECCOMP_RET_TRACE);
    give(SECCOMP_RET_ALLOW);
  }

  // Before Linux 5.16 a filter also turns on a speculation mitigation, which slows computation.
  void install() {
    constexpr unsigned allow_speculation = 4;
    const sock_fprog program{.len = static_cast<unsigned short>(code_.size()),
                             .filter = code_.data()};
    check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
    check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, allow_speculation, &program), "seccomp");
  }

 private:
  void load(std::uint32_t offset) {
    code_.push_back({.code = BPF_LD | BPF_W | BPF_ABS, .k = offset});
  }
  void load_argument(std::uint32_t index) {
    load(offsetof(seccomp_data, args) + index * sizeof(std::uint64_t));
  }
  void give(std::uint32_t action) { code_.push_back({.code = BPF_RET | BPF_K, .k = action}); }
  void when(std::uint16_t test, std::uint32_t value, std::uint32_t action) {
    code_.push_back({.code = static_cast<std::uint16_t>(BPF_JMP | test), .jf = 1, .k = value});
    give(action);
  }
  void unless(std::uint16_t test, std::uint32_t value, std::uint32_t action) {
    code_.push_back({.code = static_cast<std::uint16_t>(BPF_JMP | test), .jt = 1, .k = value});
    give(action);
  }
  void for_call(std::uint32_t number, const std::function<void()>& decide) {
    const auto jump = code_.size();
    code_.push_back({.code = BPF_JMP | BPF_JEQ, .k = number});
    decide();
    code_[jump].jf = code_.size() - jump - 1;
  }
  void allow_preloaded_read() {
    load_argument(5);
    when(BPF_JEQ, preload_token, SECCOMP_RET_ALLOW);
    give(SECCOMP_RET_TRACE);
  }

  std::vector<sock_filter> code_;
};

class Tracer : public Container {
 public:
  explicit Tracer(Sandbox sandbox) : sandbox_(std::move(sandbox)) {}

  void adopt(pid_t child) override {
    store_.lock();
    const Descriptor file(
        open(dirty_table_file().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    errno = posix_fallocate(file.get(), 0, DirtyTable::size);
    void* table = errno == 0 ? mmap(nullptr, DirtyTable::size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    file.get(), 0)
                             : MAP_FAILED;
    check(table == MAP_FAILED ? -1 : 0, "no room for a launch's writes");
    calls_.emplace(PrivateView(store_, sandbox_, {.table = static_cast<std::uint8_t*>(table)}));
    constexpr long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
                             PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                             PTRACE_O_TRACEEXEC;
    check(ptrace(PTRACE_SEIZE, child, nullptr, options), "ptrace");
  }

  void enter() override {
    const rlimit no_core_file{};  // A core dump would bypass the tracer.
    setrlimit(RLIMIT_CORE, &no_core_file);
    const auto& preload = sandbox_.preload;
    if (fs::exists(preload)) {
      // LD_PRELOAD splits at spaces, so the library needs a path that has none.
      const auto link = store_.in_memory() / preload.filename();
      fs::create_symlink(preload, link);
      const auto theirs = variable("LD_PRELOAD");
      setenv("LD_PRELOAD", (theirs + (theirs.empty() ? "" : ":") + link.string()).c_str(), 1);
      setenv(DirtyTable::variable, dirty_table_file().c_str(), 1);
      if (!sandbox_.linked_folders.empty()) {
        setenv(DirtyTable::start_variable, sandbox_.start.c_str(), 1);
        setenv(DirtyTable::real_start_variable, sandbox_.real_start.c_str(), 1);
      }
    }
    Filter().install();
  }

  void stopped(pid_t thread, int status) override {
    const int event = status >> 16;
    const long signal = WSTOPSIG(status);
    const auto unfinished = unfinished_.extract(thread);
    if (event == PTRACE_EVENT_SECCOMP) {
      Tracee tracee(thread);
      calls_.value().handle(tracee);
      if (tracee.resume()) unfinished_.emplace(thread, tracee);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      ptrace(PTRACE_LISTEN, thread, nullptr, nullptr);  // It stays stopped until SIGCONT.
    } else {
      const bool call_ended = signal == (SIGTRAP | 0x80);
      if (call_ended && unfinished) unfinished.mapped().finish();
      ptrace(PTRACE_CONT, thread, nullptr, event == 0 && !call_ended ? signal : 0);
    }
  }

  void clean_up() override { store_.remove(); }

 private:
  [[nodiscard]] fs::path dirty_table_file() const { return store_.in_memory() / "marks"; }

  Sandbox sandbox_;
  Store store_;
  std::optional<Calls> calls_;
  std::map<pid_t, Tracee> unfinished_;
};

}  // namespace

std::unique_ptr<Container> redirecting_container(const Sandbox& sandbox) {
  return std::make_unique<Tracer>(sandbox);
}

}  // namespace trainbench::inline sys
