#include "runners/system/process/socket.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

#include "runners/system/text/error.hpp"

namespace trainbench::inline sys {

Connection::Connection(Descriptor socket) : socket_(std::move(socket)) {
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Connection::Connection(const std::string& host, const std::string& port)
    : Connection(Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))) {
  const addrinfo wanted{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found))
    throw InputError("cannot find {}: {}", host, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
  if (connect(socket_.get(), address->ai_addr, address->ai_addrlen) != 0)
    throw InputError("cannot reach {}:{}: {}", host, port, std::strerror(errno));
}

// A failure means that the other end is gone, which reading reports.
void Connection::send(std::string_view text) const {
  ::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Connection::next_line(std::size_t longest) {
  auto newline = unread_.find('\n');
  for (std::array<char, 65536> buffer; newline == std::string::npos && is_open();) {
    const auto count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (count <= 0 || unread_.size() > longest) {
      close();
      break;
    }
    unread_.append(buffer.data(), count);
    newline = unread_.find('\n', unread_.size() - count);
  }
  if (newline == std::string::npos) return std::nullopt;
  auto line = unread_.substr(0, newline);
  unread_.erase(0, newline + 1);
  return line;
}

Listener::Listener(Reach reach)
    : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  const sockaddr_in address{
      .sin_family = AF_INET,
      .sin_addr = {htonl(reach == Reach::any_machine ? INADDR_ANY : INADDR_LOOPBACK)}};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(socket_.get(), SOMAXCONN) != 0) {
    throw InputError("cannot listen on a port for a script's ranks: {}", std::strerror(errno));
  }
}

int Listener::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

std::optional<Connection> Listener::accept() const {
  Descriptor admitted(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  return admitted ? std::optional(Connection(std::move(admitted))) : std::nullopt;
}

}  // namespace trainbench::inline sys
