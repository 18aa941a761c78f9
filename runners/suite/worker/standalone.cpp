#include <getopt.h>

#include <array>
#include <memory>

#include "runners/suite/worker/device.hpp"
#include "runners/suite/worker/failure.hpp"
#include "runners/suite/worker/timing.hpp"
#include "runners/suite/worker/worker.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench {
namespace {

struct Options {
  Setup setup;
  std::string scale;
  std::vector<std::string> axes;
};

void print_help() {
  fmt::print(
      "A trainbench worker. `bench run` starts it; by hand it is a Google Benchmark program.\n"
      "          [--scale NAME] [--axis NAME=V1,V2] [--device auto|cpu|cuda[:N]]\n"
      "          [--threads N] [--data DIR]\n");
  benchmark::PrintDefaultHelp();
}

// Google Benchmark has taken its own flags out by now.
Options parse_options(int argc, char** argv) {
  constexpr std::array<option, 6> known{{{"scale", required_argument, nullptr, 's'},
                                         {"axis", required_argument, nullptr, 'a'},
                                         {"device", required_argument, nullptr, 'v'},
                                         {"threads", required_argument, nullptr, 't'},
                                         {"data", required_argument, nullptr, 'd'},
                                         {}}};
  Options options;
  opterr = 0;
  for (int flag = 0; (flag = getopt_long(argc, argv, "-", known.data(), nullptr)) != -1;) {
    switch (flag) {
      case 's':
        options.scale = optarg;
        break;
      case 'a':
        options.axes.emplace_back(optarg);
        break;
      case 'v':
        options.setup.device = optarg;
        break;
      case 'd':
        options.setup.data = optarg;
        break;
      case 't':
        options.setup.threads = std::strtol(optarg, nullptr, 10);
        if (options.setup.threads < 1)
          throw InputError("--threads takes a number from 1; got '{}'", optarg);
        break;
      default:
        throw InputError("'{}' is not a complete option; see --help", argv[optind - 1]);
    }
  }
  return options;
}

// Google Benchmark calls a function many times, so the case outlives the call. Only one is held.
class Standalone {
 public:
  void run(const std::string& id, const Case& c, benchmark::State& state) {
    try {
      if (id != id_) {
        id_.clear();
        timed_.reset();
        timed_ = std::make_unique<TimedCase>(c);
        id_ = id;
      }
      const auto sample = timed_->run(state);
      if (const auto images = timed_->prepared().images; images > 0) {
        state.SetItemsProcessed(images * state.iterations());
      }
      for (const auto& counter : sample.counters) state.counters[counter.name] = counter.value;
      if (timed_->prepared().windows > 0) id_.clear();  // A job that ends starts afresh.
    } catch (...) {
      const auto failure = current_failure();
      failed_ = failed_ || failure.status != Status::skipped;
      // NOLINTNEXTLINE(readability-redundant-string-cstr): version 1.7 takes no std::string.
      state.SkipWithError(fmt::format("{}: {}", failure.status, failure.message).c_str());
    }
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  std::string id_;
  std::unique_ptr<TimedCase> timed_;
  bool failed_ = false;
};

void register_cases(const Options& options, Standalone& standalone) {
  const auto device = open_device(options.setup);
  for (const auto& [name, value] : flatten(describe_device(device).environment)) {
    if (!value.empty()) benchmark::AddCustomContext(name, value);
  }
  const std::string scale = !options.scale.empty() ? options.scale
                            : device.is_cuda()     ? "nightly"
                                                   : "quick";
  benchmark::AddCustomContext("scale", scale);
  std::vector<SuiteSpec> suites;
  for (const auto* suite : Suite::all()) suites.push_back(suite->spec());
  const auto axes = parse_axes(options.axes);
  check_axes(suites, axes);
  for (const auto& suite : suites) {
    for (const auto& key : expand(suite, scale, axes)) {
      const auto id = case_id(suite, key.axes);
      const Case c(key, device, options.setup.data);
      // NOLINTBEGIN(readability-redundant-string-cstr): version 1.7 takes no std::string.
      benchmark::RegisterBenchmark(
          id.c_str(), [=, &standalone](benchmark::State& state) { standalone.run(id, c, state); })
          ->UseManualTime()
          ->Unit(benchmark::kMillisecond);
      // NOLINTEND(readability-redundant-string-cstr)
    }
  }
}

}  // namespace

int run_standalone(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, print_help);
  Standalone standalone;
  try {
    register_cases(parse_options(argc, argv), standalone);
  } catch (...) {
    fmt::print(stderr, "{}: {}\n", argv[0], current_failure().message);
    return static_cast<int>(Exit::bad_input);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return static_cast<int>(standalone.failed() ? Exit::could_not_judge : Exit::passed);
}

}  // namespace trainbench
