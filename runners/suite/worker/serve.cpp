#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>

#include <ATen/Parallel.h>

#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/failure.hpp"
#include "runners/suite/worker/kernel_trace.hpp"
#include "runners/suite/worker/profile.hpp"
#include "runners/suite/worker/timing.hpp"
#include "runners/suite/worker/worker.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench {
namespace {

std::vector<CheckResult> run_checks(const Case& c) {
  std::vector<CheckResult> results;
  for (const auto& check : c.suite().definition().checks) {
    if (!c.is(check.only)) continue;
    set_switches_for_checks();
    at::manual_seed(0);
    const auto outcome = check.run(c);
    results.push_back({.name = check.name,
                       .passed = outcome.passed,
                       .expected_to_fail = check.expected_to_fail && c.is(*check.expected_to_fail),
                       .detail = outcome.detail});
  }
  return results;
}

// A machine's cores differ in speed from moment to moment, and a thread tends to stay where it
// started. So every worker takes up each request on the same core, and is free to move from there.
// An OpenMP thread may be spinning there. The two would share the core until the kernel parts them,
// which takes ten milliseconds, so the other threads are moved off it.
void move_to_last_core() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  int last = CPU_SETSIZE - 1;
  while (!CPU_ISSET(last, &allowed)) --last;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(last, &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
  std::error_code no_proc;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task", no_proc)) {
    const pid_t thread = std::stoi(task.path().filename());
    if (thread == getpid() || sched_getaffinity(thread, sizeof allowed, &allowed) != 0) continue;
    auto elsewhere = allowed;
    CPU_CLR(last, &elsewhere);
    sched_setaffinity(thread, sizeof elsewhere, &elsewhere);
    sched_setaffinity(thread, sizeof allowed, &allowed);
  }
}

Reply reply_with(const Sample& sample) {
  for (const auto& counter : sample.counters) {
    if (std::isfinite(counter.value)) continue;
    return {.status = Status::invalid,
            .message = fmt::format("the counter {} is {}", counter.name, counter.value)};
  }
  return {.sample = sample};
}

class Server {
 public:
  Reply answer(const Request& request) {
    const bool about_setup = request.op == Op::open || request.op == Op::data;
    try {
      return about_setup ? answer_about_setup(request) : answer_about_case(request);
    } catch (...) {
      auto reply = current_failure(device_);
      if (about_setup && reply.status == Status::error) reply.status = Status::invalid;
      return reply;
    }
  }

 private:
  Reply answer_about_setup(const Request& request) {
    if (request.op == Op::data) {
      for (const auto* suite : Suite::all()) {
        if (const auto& read = suite->definition().data) return {.data = read(setup_.data)};
      }
      return {.data = DataSummary{}};
    }
    setup_ = request.setup.value_or(Setup{});
    device_ = open_device(setup_);
    auto handshake = describe_device(device_);
    handshake.program = std::filesystem::read_symlink("/proc/self/exe");
    handshake.traces = !device_.is_cpu();
    for (const auto* suite : Suite::all()) handshake.suites.push_back(suite->spec());
    return {.handshake = handshake};
  }

  Reply answer_about_case(const Request& request) {
    const auto& key = request.key.value();
    if (request.op == Op::sample && live_.contains(key))
      return reply_with(live_.at(key).sample(request.steps));
    const Case c(key, device_, setup_.data);
    if (const auto& delegate = c.suite().definition().delegate) {
      if (request.op == Op::check) set_switches_for_checks();
      if (const auto command = delegate(c, request.op); !command.empty())
        return {.delegate = command};
    }
    if (request.op == Op::prepare)
      return {.prepared = live_.try_emplace(key, c).first->second.prepared()};
    Reply reply;
    if (request.op == Op::check) reply.checks = run_checks(c);
    if (request.op == Op::profile) std::tie(reply.work, reply.profile) = profile_case(c);
    if (request.op == Op::trace) {
      trace_ = trace_case(c, request.steps);
      reply.trace = path_to(trace_);
    }
    if (request.op == Op::release) live_.erase(key);
    if (live_.empty()) release_memory(device_);
    return reply;
  }

  Setup setup_;
  c10::Device device_ = c10::kCPU;
  std::map<CaseKey, TimedCase> live_;
  Descriptor trace_;
};

}  // namespace

int serve() {
  // Whatever a workload starts is not a worker.
  unsetenv(protocol_variable);
  fcntl(request_descriptor, F_SETFD, FD_CLOEXEC);
  fcntl(reply_descriptor, F_SETFD, FD_CLOEXEC);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // A crash must not lose the last output.
  std::FILE* requests = fdopen(request_descriptor, "r");
  if (requests == nullptr) return static_cast<int>(Exit::bad_input);

  Server server;
  char* line = nullptr;
  std::size_t capacity = 0;
  bool connected = true;
  while (connected && getline(&line, &capacity, requests) > 0) {
    move_to_last_core();
    connected = write_all(reply_descriptor, encode(server.answer(decode_request(line))));
  }
  std::free(line);
  return 0;
}

}  // namespace trainbench
