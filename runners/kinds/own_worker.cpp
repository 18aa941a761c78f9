#include <boost/algorithm/string.hpp>

#include "runners/kinds/kinds.hpp"
#include "runners/kinds/rebuild.hpp"
#include "runners/text/shell.hpp"
#include "runners/versions/installation.hpp"
#include "runners/versions/kept_workers.hpp"

namespace trainbench {
namespace fs = std::filesystem;
namespace {

// The project's own folders come from the old commit, and bench's API from today's bench.
std::string python_path_in(const Relocation& relocation) {
  Words folders;
  boost::split(folders, variable("PYTHONPATH"), boost::is_any_of(":"));
  for (auto& folder : folders) {
    std::error_code absent;
    const auto old = relocation.moved(folder);
    if (folder != python_api_folder() && fs::exists(old, absent)) folder = old;
  }
  return boost::join(folders, ":");
}

class OwnWorker : public Kind {
 public:
  OwnWorker(Command command, std::string build, JobFinder former)
      : Kind(repository_at(fs::current_path())),
        command_(std::move(command)),
        build_(std::move(build)),
        former_(std::move(former)) {}

 private:
  [[nodiscard]] Command command() const override { return command_; }

  [[nodiscard]] Command command_in(const fs::path& checkout,
                                   const std::string& commit) const override {
    const Relocation relocation{.root = repository().value().root, .checkout = checkout};
    const auto [then, build] =
        as_it_was({command_, build_}, former_, {}, repository().value(), checkout);
    auto old = relocation.moved(then, build, commit);
    old.variables["PYTHONPATH"] = python_path_in(relocation);
    return old;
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

  [[nodiscard]] bool lacks_a_build() const override { return build_.empty(); }

  Command command_;
  std::string build_;
  JobFinder former_;
};

}  // namespace

std::unique_ptr<Kind> own_worker(Command command, std::string build, JobFinder former) {
  return std::make_unique<OwnWorker>(std::move(command), std::move(build), std::move(former));
}

}  // namespace trainbench
