// What a script's profile holds beyond its operators. docs/reference/findings.md says how each is
// found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline schema {

// The shares of an operator's time that a fix could save, by reason. They may overlap.
struct Waste {
  double unused = 0;     // The result reaches no loss.
  double discarded = 0;  // This part of the result is never read.
  double repeated = 0;   // The operator gave the same result before.
  double retraced = 0;   // An earlier backward pass of the step went through the same node.
  double needless = 0;   // No optimizer uses the gradient.
  double denormal = 0;
  double looped = 0;  // One line of one module makes many small calls a step.
  double grown = 0;   // The operator did less in the first step.
};

// A module's own operators, without those of the modules in it.
struct ModuleTime {
  std::string name;
  std::string phase;
  double calls = 0;
  double seconds = 0;
  std::string type;  // This is the name of its class.
};

// An operator whose `figure`, which is calls or bytes, rises on nearly every step.
struct Growth {
  std::string phase;
  std::string name;
  std::string location;
  std::string figure;
  double first = 0;
  double last = 0;
  double a_step = 0;
};

struct KeptMemory {
  double tensor_bytes_a_step = 0;
  bool keeps_graph = false;
  std::string location;
  std::string holder;  // This names the variable that keeps it.
};

struct Padding {
  std::int64_t length = 0;
  double share = 0;           // Padding fills this share of all positions.
  double beyond_longest = 0;  // This part of `share` lies beyond the batch's longest sequence.
  std::string location;
};

struct SomeWeights {
  std::string name;
  double values = 0;
};

struct TypeRate {
  std::string type;
  double rate = 1;  // The rate is this dtype's matmul throughput over float32's.
};

struct WasteReport {
  std::vector<Growth> growth;  // The costliest comes first.
  KeptMemory memory;
  std::optional<Padding> padding;
  std::optional<SomeWeights> unheld;   // These get gradients, and no optimizer holds them.
  std::optional<SomeWeights> cleared;  // Their gradients are cleared before their optimizer steps.
  std::optional<TypeRate> precision;   // It is set where most FLOPs are not in float32.
  bool repeats_within_a_step = false;  // Work repeats more within a step than between steps.
};

// Sampled time at the user's innermost line.
struct LineTime {
  std::string phase;
  std::string location;
  std::string function;
  std::string block;   // The line runs under this statement of the loop or of a forward method.
  std::string calls;   // The line calls these library functions.
  bool layer = false;  // The time is inside a library's module or compiled code.
  bool model = false;
  double seconds = 0;
  double waiting_seconds = 0;  // The thread was not running for this part of `seconds`.
};

// A block's seconds a step, in the first third of the steps and in the last.
struct GrowingBlock {
  std::string block;
  double first = 0;
  double last = 0;
};

struct Compilations {
  std::int64_t count = 0;
  std::string guard;  // This guard was the last to fail.
  std::string function;
  std::string compiler;  // An empty name means torch.compile.
};

// A suspect setting. The ratio is the step's time with it corrected over the time before.
struct Trial {
  std::string name;
  std::optional<double> ratio;
};

struct OtherThread {
  double share = 0;  // The thread runs for this share of the time.
  std::string location;
};

}  // namespace trainbench::inline schema
