#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/engine/targets/workers.hpp"

namespace trainbench::inline engine {
namespace {

class OwnWorker : public Target {
 public:
  OwnWorker(Command command, BuildOptions options)
      : Target(current_repository()), command_(std::move(command)), options_(std::move(options)) {}

 private:
  [[nodiscard]] Command command() const override { return command_; }

  [[nodiscard]] BaseCode base_code(const std::string& commit) const override {
    return prepare_base_code({.repository = repository().value(),
                              .commit = commit,
                              .head = command_,
                              .options = options_,
                              .python = python(),
                              .data = LocalData::absent});
  }

  [[nodiscard]] Side open_and_keep(const Setup& setup, Seconds timeout) const override {
    auto side = open(command_, setup, timeout);
    if (const auto kept = keep_worker(command_, side.handshake.program)) {
      side.origin.worker_cache_key = kept->name;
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

std::unique_ptr<Target> own_worker(Command command, BuildOptions options) {
  return std::make_unique<OwnWorker>(std::move(command), std::move(options));
}

}  // namespace trainbench::inline engine
