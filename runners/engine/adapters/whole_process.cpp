#include <sys/resource.h>

#include <cstring>

#include "runners/engine/adapters/subject.hpp"
#include "runners/system/process/process.hpp"

namespace trainbench::inline engine {
namespace {

rusage usage_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage;
}

class WholeProcess : public Subject {
 public:
  WholeProcess(Command command, std::string name)
      : command_(std::move(command)), name_(std::move(name)) {}

  std::vector<std::string> cases() override { return {name_}; }

  Reply prepare(const std::string&) override { return {.prepared = Prepared{}}; }

  Reply sample(const std::string&, std::int64_t steps) override {
    const auto runs = static_cast<double>(steps);
    const auto before = usage_of_children();
    Seconds taken{};
    for (std::int64_t run = 0; run < steps; ++run) taken += timed_run(command_);
    const auto after = usage_of_children();
    const auto used_for_detection = [&](timeval rusage::* clock) {
      return (static_cast<double>((after.*clock).tv_sec - (before.*clock).tv_sec) +
              static_cast<double>((after.*clock).tv_usec - (before.*clock).tv_usec) / 1e6) /
             runs;
    };
    return {.sample = Sample{
                .seconds = taken.count() / runs,
                .counters = {
                    {.name = "user_seconds", .value = used_for_detection(&rusage::ru_utime)},
                    {.name = "system_seconds", .value = used_for_detection(&rusage::ru_stime)},
                    {.name = "page_faults",
                     .value = static_cast<double>(after.ru_minflt - before.ru_minflt) / runs}}}};
  }

 private:
  Command command_;
  std::string name_;
};

}  // namespace

Seconds timed_run(const Command& command) {
  Process process(command, {.out = -1});
  const auto start = Clock::now();
  const int status = process.wait(Seconds::max()).value();
  const Seconds taken = Clock::now() - start;
  process.end({});
  if (status == 0) return taken;
  const auto output = process.last_output();
  throw InputError("the command {}{}",
                   status < 0 ? fmt::format("crashed ({})", strsignal(-status))
                              : fmt::format("exited with status {}", status),
                   output.empty() ? "" : "\nIts last output:\n" + output);
}

std::unique_ptr<Subject> whole_process(Command command, std::string name) {
  return std::make_unique<WholeProcess>(std::move(command), std::move(name));
}

}  // namespace trainbench::inline engine
