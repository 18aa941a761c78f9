// What a script's profile holds beyond its operators. docs/explain.md says how each is found.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline schema {

// The shares of an operator's time that a cure could save, by the reason why. They may overlap.
struct Waste {
  double unused = 0;     // its result reaches no loss
  double discarded = 0;  // the part of its result that is never read
  double repeated = 0;   // it gave the same result before
  double retraced = 0;   // an earlier backward pass of the step went through the same node
  double needless = 0;   // no optimizer uses the gradient
  double denormal = 0;
  double looped = 0;  // small calls that one line of one module makes many times a step
  double grown = 0;   // it did less in the first step
};

// A module's own operators, without those of the modules in it.
struct ModuleTime {
  std::string name;
  std::string phase;
  double calls = 0;
  double seconds = 0;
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
  std::string holder;  // a variable's name
};

struct Padding {
  std::int64_t length = 0;
  double share = 0;           // of all positions
  double beyond_longest = 0;  // the part of `share` that no sequence of the batch reaches
  std::string location;
};

struct SomeWeights {
  std::string name;
  double values = 0;
};

struct TypeRate {
  std::string type;
  double rate = 1;  // of a matrix product, over float32's
};

struct WasteReport {
  std::vector<Growth> growth;  // the costliest first
  KeptMemory memory;
  std::optional<Padding> padding;
  std::optional<SomeWeights> unheld;   // they get gradients, and no optimizer holds them
  std::optional<SomeWeights> cleared;  // their gradients are cleared before their optimizer steps
  std::optional<TypeRate> precision;   // where most arithmetic is not in float32
  bool repeats_within_a_step = false;  // more than from one step to another
};

// Sampled time at the user's innermost line.
struct LineTime {
  std::string phase;
  std::string location;
  std::string function;
  std::string block;   // the statement of the loop, or of a forward method, that the line is under
  std::string calls;   // the libraries' functions below it
  bool layer = false;  // inside a library's module, or compiled code
  bool model = false;
  double seconds = 0;
  double waiting_seconds = 0;  // the part in which the thread was not running
};

// Seconds a step, in the first third of the steps and in the last.
struct GrowingBlock {
  std::string block;
  double first = 0;
  double last = 0;
};

struct Compilations {
  std::int64_t count = 0;
  std::string guard;  // the last to fail
  std::string function;
  std::string compiler;  // empty for torch.compile
};

// A doubtful setting, and the step's time with it put right over its time before.
struct Trial {
  std::string name;
  std::optional<double> ratio;
};

struct OtherThread {
  double share = 0;  // of the time in which it runs
  std::string location;
};

}  // namespace trainbench::inline schema
