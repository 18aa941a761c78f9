#include "runners/system/sandbox/shared_view.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <thread>
#include <utility>
#include <vector>

#include "runners/system/files/digest.hpp"
#include "runners/system/sandbox/dirty_table.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline sys {
namespace {

// An abstract socket leaves no file behind, and binding it decides which process is the first.
class MeetingPoint {
 public:
  // Tasks that each have a container of their own do not see the same files to begin with.
  explicit MeetingPoint(std::string secret) {
    std::error_code none;
    for (const char* kind : {"/proc/self/ns/mnt", "/proc/self/ns/pid"})
      secret += std::filesystem::read_symlink(kind, none);
    ("trainbench-" + digest(secret)).copy(&address_.sun_path[1], sizeof address_.sun_path - 1);
  }

  // These two return no descriptor if they fail.
  [[nodiscard]] Descriptor listen() const {
    auto end = new_socket();
    if (bind(end.get(), address(), sizeof address_) != 0 || ::listen(end.get(), SOMAXCONN) != 0)
      return Descriptor();
    return end;
  }
  [[nodiscard]] Descriptor connect() const {
    auto end = new_socket();
    if (::connect(end.get(), address(), sizeof address_) != 0) return Descriptor();
    return end;
  }

 private:
  static Descriptor new_socket() {
    return Descriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  }
  [[nodiscard]] const sockaddr* address() const {
    return reinterpret_cast<const sockaddr*>(&address_);
  }

  sockaddr_un address_{.sun_family = AF_UNIX};
};

// An abstract socket has no permissions, so each end checks who is at the other.
bool is_our_own(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

// Returns once the last guest has gone. A guest sends nothing, so any event is its hanging up.
void invite_guests(const Descriptor& listener, Sandbox::Backend backend) {
  Invitation invitation{.backend = backend, .member = getpid(), .supervisor = getppid()};
  variable(DirtyTable::variable).copy(invitation.dirty_table.data(), PATH_MAX - 1);
  std::vector<pollfd> watched{{.fd = listener.get(), .events = POLLIN}};
  std::vector<Descriptor> guests;
  while (guests.empty() || watched.size() > 1) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    const bool knocks = std::exchange(watched.front().revents, 0) != 0;
    std::erase_if(watched, [](const pollfd& guest) { return guest.revents != 0; });
    if (!knocks) continue;
    Descriptor guest(accept(listener.get(), nullptr, nullptr));
    if (!is_our_own(guest)) continue;
    send(guest.get(), &invitation, sizeof invitation, MSG_NOSIGNAL);
    watched.push_back({.fd = guest.get(), .events = POLLIN});
    guests.push_back(std::move(guest));
  }
}

[[noreturn]] void keep(const Descriptor& listener, Sandbox::Backend backend,
                       const std::function<void()>& enter) {
  try {
    enter();
    invite_guests(listener, backend);
    _exit(0);
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("bench: {}\n", error.what()));
    _exit(1);
  }
}

}  // namespace

// A keeper may be about to listen, or about to end, so a failure is worth another try.
SharedView::SharedView(const Sandbox& sandbox, const std::string& secret) {
  using namespace std::chrono_literals;
  const MeetingPoint point(secret);
  for (int tries = 0; tries < 500; ++tries) {
    if (const auto listener = point.listen()) {
      const auto container = sandbox.container({});
      keeper_.emplace([&](const auto& enter) { keep(listener, sandbox.backend, enter); },
                      container.get());
    }
    connection_ = point.connect();
    if (is_our_own(connection_) &&
        recv(connection_.get(), &invitation_, sizeof invitation_, 0) == sizeof invitation_)
      return;
    std::this_thread::sleep_for(10ms);
    if (keeper_ && keeper_->status().value_or(0) != 0) break;
  }
  throw InputError(
      "the tasks on a node have to share one sandbox, and this one cannot join it; give "
      "--allow-writes with no path to do without");
}

void SharedView::enter() const {
  invitation_.backend == Sandbox::Backend::redirect ? join_redirection(invitation_)
                                                    : join_overlay(invitation_);
}

void SharedView::leave(std::optional<std::chrono::milliseconds> patience) {
  connection_ = Descriptor();
  if (!keeper_) return;
  pollfd ended{.fd = keeper_->status_pipe(), .events = POLLIN};
  if (!keeper_->status()) poll(&ended, 1, patience ? static_cast<int>(patience->count()) : -1);
  keeper_.reset();
}

}  // namespace trainbench::inline sys
