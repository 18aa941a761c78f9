// The API that a suite is written in. docs/guides/suites.md has a worked example.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <ATen/core/Tensor.h>

#include "runners/model/protocol/protocol.hpp"
#include "runners/suite/axis.hpp"

namespace trainbench {

using Tensors = std::vector<at::Tensor>;

// By default, LibTorch uses TF32 for convolutions and not for matmuls.
enum class Tf32 { library_default, off, on };

struct Workload {
  std::function<void()> step;  // Only this function is timed.
  std::int64_t images = 0;     // One step takes this many images.
  std::optional<std::int64_t> parameters;
  std::string note;  // The note is shown under the results.

  std::int64_t period = 1;       // Rare costs, such as validation, recur after this many steps.
  std::int64_t min_steps = 1;    // Make a window at least this long, to outlast a prefetch queue.
  std::int64_t windows = 0;      // A job that ends lasts this many windows of min_steps.
  std::int64_t epoch_steps = 0;  // Streamed data must not repeat a batch within this many steps.

  at::ScalarType precision = at::kFloat;  // Its FLOP/s are compared with a matmul's in this dtype.
  Tf32 tf32 = Tf32::library_default;
  bool autotune = false;  // cuDNN caches its choice, so an axis that sets this is process-wide.
  std::int64_t memory_limit_bytes = 0;  // On CUDA, the process may hold no more. 0 sets no limit.
  bool graphed = false;                 // Its first step captures a graph, as graph.hpp describes.

  std::function<Tensors()> weights;  // Checks read what the steps have learnt from this.
  std::function<Tensors()> result;   // Checks call this on a fresh workload.
  std::function<std::vector<Counter>()> counters;  // They are read after each window, untimed.
};

// Case::skip throws this.
struct Skipped {
  std::string reason;
};

// A workload throws this if it finds its own result wrong. That counts as a failed check.
struct WrongResult {
  std::string check;
  std::string detail;
};

class Suite;

// One value of each axis, at one scale, on one device.
class Case {
 public:
  // Throws InputError if the worker has no such case.
  Case(CaseKey key, at::Device device, std::string data_folder = {});

  std::int64_t operator[](const Axis& axis) const;
  std::int64_t operator[](const Size& size) const;
  template <typename T>
  T operator[](const Choice<T>& choice) const {
    return choice.options[choice.index_of(key_.axes.at(choice.spec.name))].value;
  }

  [[nodiscard]] bool is(const Pattern& pattern) const { return matches(key_.axes, pattern.values); }
  [[nodiscard]] Case with(const Pattern& pattern) const;

  [[nodiscard]] const Suite& suite() const { return *suite_; }
  [[nodiscard]] at::Device device() const { return device_; }
  [[nodiscard]] const std::string& data_folder() const { return data_folder_; }

  // Draws on the CPU, so that every device computes with the same values.
  [[nodiscard]] at::Tensor randn(at::IntArrayRef shape) const;

  // Seeds LibTorch and builds the workload. Every case gets the same seed.
  [[nodiscard]] Workload prepare() const;

  [[noreturn]] static void skip(std::string reason) { throw Skipped{std::move(reason)}; }

 private:
  const Suite* suite_;
  CaseKey key_;
  at::Device device_;
  std::string data_folder_;
};

struct CheckOutcome {
  bool passed = false;
  std::string detail;
};

struct Check {
  std::string name;
  std::function<CheckOutcome(const Case&)> run;
  std::optional<Pattern> expected_to_fail;  // Matching cases are wrong on purpose.
  Pattern only;                             // It is left out for the cases that do not match.
};

// A check runs with TF32 and autotuning off. This runs a part of it as the workload is timed.
Tensors as_timed(const Workload& workload, const std::function<Tensors()>& run);

// Passes if each tensor's distance from its partner is at most `tolerance` of the partner's norm.
CheckOutcome close_to(const Tensors& actual, const Tensors& expected, double tolerance);

// Checks that each case's result equals that of its counterpart that fits `first`. That one is
// compared with the one that fits `second`, never with itself. `smaller` shrinks both sides.
Check same_result_across(const Pattern& first, const Pattern& second, double tolerance,
                         const Pattern& smaller = {});

struct Scale {
  std::string note;           // The note says how the sizes differ from the published report's.
  std::vector<Pattern> omit;  // These cases run only if the command line names one of their axes.
  std::int64_t launches = 0;  // 0 asks for the usual number.
  bool time_gated = true;
};

struct SuiteDefinition {
  std::string name;
  std::string question;
  std::int64_t version = 1;  // Raise it when the workload changes, so old baselines stop applying.
  std::string timed;  // Say what a step is if it is less than a training step: "backward only".
  std::vector<AxisDefinition> axes;
  std::vector<Size> sizes;
  PerScale<Scale> scales;
  // A suite that reads --data sets this. It must read all of the folder, and throw if it cannot.
  std::function<DataSummary(const std::string& folder)> data;
  std::function<Workload(const Case&)> prepare;
  // Returns the command of another worker that should answer for the case, or an empty one if this
  // worker should. It is called before each request.
  std::function<std::vector<std::string>(const Case&, Op)> delegate;
  std::vector<Check> checks;
  std::vector<Ratio> contrasts;
  bool may_run_out_of_memory = false;  // Running out is then a result, not a failure of the run.
};

// Defining one at namespace scope adds it to the worker.
class Suite {
 public:
  explicit Suite(SuiteDefinition definition);
  Suite(const Suite&) = delete;
  Suite& operator=(const Suite&) = delete;

  [[nodiscard]] const SuiteDefinition& definition() const { return definition_; }
  [[nodiscard]] SuiteSpec spec() const;

  static const std::vector<const Suite*>& all();  // The suites are sorted by name.

 private:
  SuiteDefinition definition_;
};

}  // namespace trainbench
