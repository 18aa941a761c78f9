#include "runners/system/process/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

#include <boost/algorithm/string/trim.hpp>

#include "runners/system/process/interrupt.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"

namespace trainbench::inline sys {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t tail_bytes = 4096;
constexpr int tail_lines = 20;

[[noreturn]] void become(const Command& command, Process::Lines lines, int requests, int replies,
                         int output, const std::function<void()>& enter) {
  setsid();  // With a group of its own, the child can be stopped without its supervisor.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // The OOM killer should pick this, not bench.
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(output, STDOUT_FILENO);
  if (lines.in >= 0) dup2(requests, lines.in);
  if (lines.out >= 0) dup2(replies, lines.out);
  for (const auto& [name, value] : command.env) setenv(name.c_str(), value.c_str(), 1);
  auto words = command.argv;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  try {
    if (!command.folder.empty()) std::filesystem::current_path(command.folder);
    enter();
    execvp(argv[0], argv.data());
    throw std::runtime_error(std::strerror(errno));
  } catch (const std::exception& error) {
    write_all(STDERR_FILENO, fmt::format("cannot start {}: {}\n", words[0], error.what()));
  }
  _exit(127);
}

}  // namespace

Process::Process(const Command& command, Lines lines) {
  auto requests = make_pipe();
  auto replies = make_pipe();
  auto output = make_pipe();
  const auto container = command.container ? command.container(command) : nullptr;
  supervisor_.emplace(
      [&](const auto& enter) {
        become(command, lines, requests.read.get(), replies.write.get(), output.write.get(), enter);
      },
      container.get());
  requests_ = std::move(requests.write);
  replies_ = std::move(replies.read);
  output_ = std::move(output.read);
}

// A failed write means that the process is gone, which receive() reports.
void Process::send(std::string_view line) const { write_all(requests_.get(), line); }

bool Process::pump(int milliseconds, const std::vector<int>& others) {
  std::vector<pollfd> watched{{.fd = replies_.get(), .events = POLLIN},
                              {.fd = output_.get(), .events = POLLIN}};
  for (const int other : others) watched.push_back({.fd = other, .events = POLLIN});
  if (poll(watched.data(), watched.size(), milliseconds) <= 0) return false;
  std::array<char, 65536> buffer;
  const auto take = [&](const pollfd& polled, Descriptor& from, std::string& into) {
    if (polled.revents == 0) return;
    const auto count = read(from.get(), buffer.data(), buffer.size());
    if (count > 0) into.append(buffer.data(), count);
    if (count == 0) from = Descriptor();
  };
  take(watched[0], replies_, unread_);
  take(watched[1], output_, tail_);
  if (tail_.size() > 2 * tail_bytes) tail_.erase(0, tail_.size() - 2 * tail_bytes);
  return true;
}

std::variant<std::string, Process::ReadFailure> Process::receive(Seconds timeout,
                                                                 std::size_t longest,
                                                                 PollSource* source) {
  for (std::size_t searched = 0;;) {
    throw_if_interrupted();
    const auto newline = unread_.find('\n', searched);
    searched = unread_.size();
    if (std::min(newline, searched) > longest) return ReadFailure::oversized;
    if (newline != std::string::npos) {
      auto line = unread_.substr(0, newline);
      unread_.erase(0, newline + 1);
      return line;
    }
    if (source != nullptr && source->poll_events()) return ReadFailure::elsewhere;
    if (!replies_) return ReadFailure::ended;
    if (timeout <= 0s) return ReadFailure::timed_out;
    // A descendant may hold the pipe open after the process itself has gone.
    const bool gone = status().has_value();
    const auto before = Clock::now();
    pump(gone ? 0 : 100, source != nullptr ? source->descriptors() : std::vector<int>{});
    if (gone && unread_.size() == searched) return ReadFailure::ended;
    // One wait is short, so a long one means that bench itself was suspended.
    timeout -= std::min<Seconds>(Clock::now() - before, 1s);
  }
}

std::optional<int> Process::wait(Seconds timeout) {
  for (const auto start = Clock::now(); !status() && Clock::now() - start < timeout;) {
    throw_if_interrupted();
    pump(100, {supervisor_->status_pipe()});
    unread_.clear();
  }
  return status();
}

void Process::pause() const {
  for (const auto& member : members_) kill(-member.group, SIGSTOP);
  const auto patience = Clock::now() + 5s;  // A driver call delays the stop until it returns.
  for (const auto& member : members_) {
    while (is_running(member.pid) && Clock::now() < patience) std::this_thread::sleep_for(50us);
  }
}

void Process::resume() const {
  for (const auto& member : members_) kill(-member.group, SIGCONT);
}

const std::vector<TreeMember>& Process::scan_tree() {
  members_ = descendants_of(supervisor_->pid());
  // A dying process has no usable group.
  std::erase_if(members_, [](const TreeMember& member) { return member.group <= 1; });
  return members_;
}

void Process::end(Seconds grace) {
  if (!requests_) return;
  requests_ = Descriptor();
  resume();
  for (const auto deadline = Clock::now() + grace; !status() && Clock::now() < deadline;) {
    pump(1);
    unread_.clear();
  }
  supervisor_->kill_all();
  members_.clear();
  replies_ = Descriptor();
  for (int reads = 0; reads < 16 && pump(0);) ++reads;  // Its last output is still in the pipe.
}

std::string Process::last_output() const {
  // More is kept than is shown, so that the cut leaves no end of a secret unrecognised.
  auto text = redacted(tail_);
  text.erase(0, text.size() - std::min(text.size(), tail_bytes));
  boost::trim(text);
  auto start = text.size();
  for (int line = 0; line < tail_lines && start != std::string::npos && start > 0; ++line) {
    start = text.rfind('\n', start - 1);
  }
  return start == std::string::npos || text.empty() ? text : text.substr(start + 1);
}

Finished run_to_end(const Command& command) {
  Process process(command, {});
  Finished finished;
  for (auto received = process.receive(Seconds::max());
       std::holds_alternative<std::string>(received); received = process.receive(Seconds::max())) {
    finished.lines.push_back(std::get<std::string>(received));
  }
  process.end(10s);
  finished.ok = process.status() == 0;
  finished.errors = process.last_output();
  return finished;
}

}  // namespace trainbench::inline sys
