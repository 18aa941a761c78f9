#include "runners/system/process/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <set>
#include <system_error>
#include <thread>
#include <vector>

#include "runners/system/process/process_tree.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline sys {
namespace {

using namespace std::chrono_literals;

constexpr int first_free_descriptor = 5;

// An inherited lock, pipe or standard output would stay open for as long as the supervisor lives.
void close_all_but(const std::set<int>& kept) {
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (!kept.contains(descriptor)) close(descriptor);
  }
}

// Orphans come to the supervisor, so it has descendants exactly as long as it has children. A
// process that is stuck in a driver dies when it returns, and is not waited for without end.
void kill_descendants() {
  const auto patience = Clock::now() + 30s;
  for (auto pause = 200us; Clock::now() < patience;
       pause = std::min<decltype(pause)>(2 * pause, 20ms)) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0);
    if (reaped < 0) return;
    for (const auto& member : descendants_of(getpid())) kill(member.pid, SIGKILL);
    std::this_thread::sleep_for(pause);
  }
}

// The child blocks until the supervisor closes the gate. Any text that comes through is an error.
void wait_at_gate(Pipe gate, Container* container) {
  if (container == nullptr) return;
  gate.write = Descriptor();
  std::array<char, 1024> reason{};
  if (read(gate.read.get(), reason.data(), reason.size() - 1) != 0)
    throw std::runtime_error(reason.data());
  container->enter();
}

void release_child(pid_t child, Descriptor gate, Container* container) {
  try {
    if (container != nullptr) container->adopt(child);
  } catch (const std::exception& error) {
    write_all(gate.get(), error.what());
  }
}

void reap(pid_t child, int status_pipe, Container* container) {
  int raw = 0;
  for (pid_t changed = 0; (changed = waitpid(-1, &raw, WNOHANG | __WALL)) > 0;) {
    if (WIFSTOPPED(raw)) {
      if (container != nullptr) container->stopped(changed, raw);
    } else if (changed == child) {
      const int status = WIFEXITED(raw) ? WEXITSTATUS(raw) : -WTERMSIG(raw);
      std::ignore = write(status_pipe, &status, sizeof status);
    }
  }
}

[[noreturn]] void supervise(const Supervisor::ExecChild& become, Container* container,
                            int parent_pipe, int status_pipe) noexcept {
  setsid();  // Neither Ctrl-C nor a signal to bench's group may reach the supervisor.
  prctl(PR_SET_NAME, "job-supervisor");  // It must survive `pkill -9 bench` to clean up.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  auto gate = make_pipe();
  const pid_t child = fork();
  if (child < 0) _exit(1);
  if (child == 0) {
    sigprocmask(SIG_SETMASK, &before, nullptr);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    become([&] { wait_at_gate(std::move(gate), container); });
  }
  close_all_but({parent_pipe, status_pipe, gate.write.get()});
  release_child(child, std::move(gate.write), container);
  std::array<pollfd, 2> watched{
      {{.fd = parent_pipe, .events = POLLIN}, {.fd = signalfd(-1, &all, 0), .events = POLLIN}}};
  while (poll(watched.data(), watched.size(), -1) < 0 || watched[0].revents == 0) {
    signalfd_siginfo signal{};
    if (watched[1].revents != 0) std::ignore = read(watched[1].fd, &signal, sizeof signal);
    if (container != nullptr && signal.ssi_code == SI_QUEUE)
      container->signalled(static_cast<int>(signal.ssi_signo), static_cast<pid_t>(signal.ssi_pid));
    reap(child, status_pipe, container);
  }
  kill_descendants();
  if (container != nullptr) container->clean_up();
  _exit(0);
}

}  // namespace

Pipe make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  }
  const auto lift = [](const Descriptor& low) {
    return Descriptor(fcntl(low.get(), F_DUPFD_CLOEXEC, first_free_descriptor));
  };
  return {lift(Descriptor(ends[0])), lift(Descriptor(ends[1]))};
}

Supervisor::Supervisor(const ExecChild& become, Container* container) {
  auto parent_pipe = make_pipe();
  auto status_pipe = make_pipe();
  std::signal(SIGCHLD, SIG_DFL);  // Ignoring SIGCHLD would discard exit statuses.
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ == 0) supervise(become, container, parent_pipe.read.get(), status_pipe.write.get());
  parent_pipe_ = std::move(parent_pipe.write);
  status_pipe_ = std::move(status_pipe.read);
}

std::optional<int> Supervisor::status() {
  pollfd status_pipe{.fd = status_pipe_.get(), .events = POLLIN};
  if (!status_ && poll(&status_pipe, 1, 0) > 0) {
    int status = -SIGKILL;  // If the supervisor itself was killed, its child died with it.
    std::ignore = read(status_pipe.fd, &status, sizeof status);
    status_ = status;
  }
  return status_;
}

void Supervisor::kill_all() {
  if (!parent_pipe_) return;
  status();
  status_pipe_ = Descriptor();
  parent_pipe_ = Descriptor();
  waitpid(pid_, nullptr, 0);
}

}  // namespace trainbench::inline sys
