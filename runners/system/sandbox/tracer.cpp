// The sandbox backend that needs no namespace and no privilege. A seccomp filter stops every system
// call that names a file, in any program of the launch, and the supervisor points it at a
// PrivateView. If the supervisor dies, the kernel kills the launch, so no call gets through unseen.
#include <fcntl.h>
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

// Before Linux 5.16 a filter also turns on a speculation mitigation, which slows computation.
void install_filter() {
  constexpr unsigned allow_speculation = 4;
  auto code = seccomp_filter();
  const sock_fprog program{.len = static_cast<unsigned short>(code.size()), .filter = code.data()};
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl");
  check(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, allow_speculation, &program), "seccomp");
}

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
    install_filter();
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
