// Lines of text over TCP, between `bench` and the processes of a job that may be elsewhere.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runners/system/files/files.hpp"

namespace trainbench::inline sys {

class Connection {
 public:
  explicit Connection(Descriptor socket);
  // Throws InputError if it cannot connect.
  Connection(const std::string& host, const std::string& port);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  void close() { socket_ = Descriptor(); }

  void send(std::string_view text) const;
  // Returns the next line if it has arrived. A line that is too long closes the connection.
  std::optional<std::string> next_line(std::size_t longest);

 private:
  Descriptor socket_;
  std::string unread_;
};

// Listens on a port that the system chooses.
class Listener {
 public:
  enum class Reach { this_machine, any_machine };

  explicit Listener(Reach reach);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] int port() const;
  // Returns nothing at once if no connection is pending.
  [[nodiscard]] std::optional<Connection> accept() const;

 private:
  Descriptor socket_;
};

}  // namespace trainbench::inline sys
