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

#include <csignal>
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

long seize(pid_t process) {
  constexpr long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
                           PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                           PTRACE_O_TRACEEXEC;
  return ptrace(PTRACE_SEIZE, process, nullptr, options);
}

// The link to the preloaded library lies beside the table.
void submit_to_tracer(const fs::path& dirty_table) {
  const rlimit no_core_file{};  // A core dump would bypass the tracer.
  setrlimit(RLIMIT_CORE, &no_core_file);
  const auto link = dirty_table.parent_path() / preload_name;
  const auto theirs = variable("LD_PRELOAD");
  setenv("LD_PRELOAD", (theirs + (theirs.empty() ? "" : ":") + link.string()).c_str(), 1);
  setenv(DirtyTable::variable, dirty_table.c_str(), 1);
  install_filter();
}

void ask_to_be_traced(pid_t tracer) {
  prctl(PR_SET_PTRACER, tracer, 0, 0, 0);  // Yama lets only ancestors trace, unless told otherwise.
  sigset_t reply;
  sigset_t before;
  sigemptyset(&reply);
  sigaddset(&reply, SIGRTMIN);
  sigprocmask(SIG_BLOCK, &reply, &before);
  check(sigqueue(tracer, SIGRTMIN, {}), "sigqueue");
  const timespec patience{.tv_sec = 60};
  siginfo_t answer{};
  check(TEMP_FAILURE_RETRY(sigtimedwait(&reply, &answer, &patience)), "the tracer does not answer");
  sigprocmask(SIG_SETMASK, &before, nullptr);
  errno = answer.si_value.sival_int;
  check(-errno, "ptrace");
}

class Tracer : public Container {
 public:
  Tracer(Sandbox sandbox, const Caches& caches) : sandbox_(std::move(sandbox)), caches_(caches) {}

  void adopt(pid_t child) override {
    store_.lock();
    const Descriptor file(
        open(dirty_table_file().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    errno = posix_fallocate(file.get(), 0, DirtyTable::size);
    void* table = errno == 0 ? mmap(nullptr, DirtyTable::size, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    file.get(), 0)
                             : MAP_FAILED;
    check(table == MAP_FAILED ? -1 : 0, "no room for a launch's writes");
    calls_.emplace(
        PrivateView(store_, sandbox_, caches_, {.table = static_cast<std::uint8_t*>(table)}));
    check(seize(child), "ptrace");
  }

  void enter() override {
    // LD_PRELOAD splits at spaces, so the library needs a path that has none.
    fs::create_symlink(sandbox_.preload, store_.in_memory() / preload_name);
    if (!sandbox_.linked_folders.empty()) {
      setenv(DirtyTable::start_variable, sandbox_.start.c_str(), 1);
      setenv(DirtyTable::real_start_variable, sandbox_.real_start.c_str(), 1);
    }
    submit_to_tracer(dirty_table_file());
  }

  // A process that wants to join asks with a signal, and the reply carries an errno.
  void signalled(int signal, pid_t sender) override {
    if (signal == SIGRTMIN)
      sigqueue(sender, SIGRTMIN, {.sival_int = seize(sender) < 0 ? errno : 0});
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
  const Caches& caches_;
  Store store_;
  std::optional<Calls> calls_;
  std::map<pid_t, Tracee> unfinished_;
};

}  // namespace

void join_redirection(const Invitation& invitation) {
  ask_to_be_traced(invitation.supervisor);
  submit_to_tracer(invitation.dirty_table.data());
}

std::unique_ptr<Container> redirecting_container(const Sandbox& sandbox, const Caches& caches) {
  return std::make_unique<Tracer>(sandbox, caches);
}

}  // namespace trainbench::inline sys
