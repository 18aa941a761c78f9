// What `bench` and a worker say to each other: one line of JSON each way, on descriptors of their
// own because workloads print. docs/reference/formats.md is the reference.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runners/model/protocol/catalogue.hpp"
#include "runners/model/protocol/job.hpp"
#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/training.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {

inline constexpr std::int64_t protocol_version = 1;
inline constexpr std::size_t max_message_bytes = std::size_t{64} << 20;

// A worker finds "3,4" in this variable: the descriptors for requests and for replies.
inline constexpr const char* protocol_variable = "TRAINBENCH_PROTOCOL";
// The random seed in this variable differs between launches, and is the same on both sides.
inline constexpr const char* seed_variable = "TRAINBENCH_SEED";
inline constexpr int request_descriptor = 3;
inline constexpr int reply_descriptor = 4;

enum class Op { open, data, check, profile, prepare, sample, release, trace };
constexpr auto names_of(Op) {
  return std::array{"open", "data", "check", "profile", "prepare", "sample", "release", "trace"};
}

struct Setup {
  std::string device = "auto";
  std::int64_t threads = 0;  // 0 leaves the choice to the worker.
  std::string data;          // This names a folder. Without one, images are generated.
};

struct Request {
  Op op = Op::open;
  std::optional<Setup> setup;
  std::optional<CaseKey> key;
  std::int64_t steps = 0;
  std::optional<Perturbation> perturbation;
  // These are for the profile of a stretch.
  std::int64_t first = 0;    // Profiling begins at this step, or at the next one for 0.
  bool counts_only = false;  // Nothing is wanted that would take further steps or time.
};

// A change that `bench tune` may try on a script. runners/python/trainbench/levers has them all.
struct Suggestion {
  std::string name;
  std::string why_inapplicable;  // If it does not apply to the script, this says why.
  std::string edit;
  std::string location;
  std::string source;
  std::vector<std::string> findings;  // It may fix findings of these kinds.
  std::vector<std::string> phases;    // It may shorten these. With none, it needs a finding.
  double saving = 0;                  // It is guessed to save this share of those phases.
  bool changes_numerics = false;
  bool acts_late = false;  // The first steps do not show its effect.
  Settings env;
};

struct Handshake {
  std::int64_t protocol = protocol_version;
  Environment environment;
  std::string program;             // This file holds the worker's code.
  std::vector<std::string> files;  // The worker also loaded these, beyond its mapped libraries.
  std::string interpreter;         // A Python worker names its own.
  std::string gpu_uuid;
  std::vector<SuiteSpec> suites;
  bool pausable = true;    // If false, it is never stopped, and never runs beside another worker.
  bool fits_twice = true;  // The device has room for a second copy of what it holds now.
  bool used_for_detection =
      false;              // It took steps to find out what a step is, so it cannot be timed.
  bool traces = false;    // The worker answers `trace` requests.
  std::string step;       // A script says what marks a step, in the syntax of --step.
  std::string step_name;  // This names the model or function that marks a step.
  std::vector<Suggestion> levers;
};

struct DataSummary {
  std::string description;
  std::string fingerprint;
};

struct Prepared {
  double setup_seconds = 0;
  double first_step_seconds = 0;
  std::int64_t period = 1;     // A window is a multiple of this many steps.
  std::int64_t min_steps = 1;  // A window has at least this many steps.
  std::int64_t windows = 0;    // A workload that ends takes exactly this many windows.
  std::int64_t images = 0;
  std::optional<std::int64_t> parameters;
  std::string note;
  std::int64_t queue_steps = 0;  // On a device, shorter windows than this would disturb a stretch.
  double device_fill = 0;        // All processes together use this share of the device's memory.
  double compile_seconds = 0;    // Compilation took this part of the set-up.
};

struct Sample {
  double seconds = 0;  // The time is per step.
  std::optional<double> device_seconds;
  std::optional<DeviceMemory> device_memory;
  std::vector<Counter> counters;
  std::vector<std::string> warnings;
  std::optional<Coverage> coverage;  // A script reports every step of the launch so far.
  std::optional<JobProgress> job;
};

struct Reply {
  Status status = Status::ok;
  std::string message;
  std::optional<Handshake> handshake;
  std::optional<DataSummary> data;
  std::vector<CheckResult> checks;
  std::optional<Work> work;
  std::string uncounted;  // This says why `work` leaves out most of the step, if it does.
  std::optional<Profile> profile;
  std::optional<TrainingTrace> training;
  std::optional<double> samples;  // Samples and tokens are counted per step.
  std::optional<double> tokens;
  std::optional<Prepared> prepared;
  std::optional<Sample> sample;
  std::string trace;                  // This file can be read for as long as the worker lives.
  std::vector<std::string> loaded;    // No earlier reply has named these files of code.
  std::vector<std::string> delegate;  // If set, this command starts the worker to ask instead.
  std::vector<Rank> ranks;
};

std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(std::string_view line);

// Refuses a reply that lacks what `op` asks for, or that holds an impossible value.
Reply decode_reply(std::string_view line, Op op);

std::string catalogue_text(const std::vector<SuiteSpec>& suites);

}  // namespace trainbench::inline schema
