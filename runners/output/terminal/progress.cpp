#include "runners/output/terminal/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "runners/output/terminal/text.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline output {
namespace {

using namespace std::chrono_literals;

// A run must not fail because nobody is reading its progress any more.
void emit(const std::string& text) { write_all(STDERR_FILENO, text); }

}  // namespace

Progress::Progress() : terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(const std::string& stage, const std::string& detail) {
  const auto now = Clock::now();
  if (stage == stage_ && now - shown_ < (terminal_ ? 100ms : 10s)) return;
  const auto line = fmt::format("[{:4.0f} s] {}{}{}", Seconds(now - start_).count(), stage,
                                detail.empty() ? "" : "; ", detail);
  if (terminal_) {
    winsize size{};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    emit(fmt::format("\r\033[K{:.{}}", printable(line), size.ws_col > 0 ? size.ws_col - 1 : 119));
  } else {
    say(line);
  }
  stage_ = stage;
  shown_ = now;
}

void Progress::say(const std::string& text) {
  clear();
  emit(printable(text) + '\n');
}

void Progress::clear() const {
  if (terminal_ && !stage_.empty()) emit("\r\033[K");
}

}  // namespace trainbench::inline output
