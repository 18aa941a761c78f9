#include "runners/kinds/kinds.hpp"
#include "runners/versions/kept_workers.hpp"

namespace trainbench {
namespace {

class OwnWorker : public Kind {
 public:
  OwnWorker(Command command, BuildOptions options)
      : Kind(current_repository()), command_(std::move(command)), options_(std::move(options)) {}

 private:
  [[nodiscard]] Command command() const override { return command_; }

  [[nodiscard]] OldCode old_code(const std::string& commit) const override {
    return prepare_old_code({.repository = repository().value(),
                             .commit = commit,
                             .today = command_,
                             .options = options_,
                             .python = python(),
                             .data = LocalData::absent});
  }

  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override {
    auto side = open(command_, setup, timeout);
    if (const auto kept = keep_worker(command_, side.greeting.program)) {
      side.origin.kept = kept->name;
      side.lease = kept->lease;
    }
    check_unchanged(side);
    return side;
  }

  [[nodiscard]] bool lacks_a_build() const override { return options_.build.empty(); }

  Command command_;
  BuildOptions options_;
};

}  // namespace

std::unique_ptr<Kind> own_worker(Command command, BuildOptions options) {
  return std::make_unique<OwnWorker>(std::move(command), std::move(options));
}

}  // namespace trainbench
