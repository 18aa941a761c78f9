// What `bench` and a worker say to each other: one line of JSON each way, on descriptors of their
// own because workloads print. docs/protocol.md is the reference.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runners/model/protocol/catalogue.hpp"
#include "runners/model/protocol/profile.hpp"
#include "runners/model/protocol/training.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {

inline constexpr std::int64_t protocol_version = 1;
inline constexpr std::size_t max_message_bytes = std::size_t{64} << 20;

// Set in a worker's environment to "3,4": the descriptors for requests and for replies.
inline constexpr const char* protocol_variable = "TRAINBENCH_PROTOCOL";
// A number to seed chance with. It differs from launch to launch, and is the same on both sides.
inline constexpr const char* seed_variable = "TRAINBENCH_SEED";
inline constexpr int request_descriptor = 3;
inline constexpr int reply_descriptor = 4;

enum class Op { open, data, check, profile, prepare, sample, release, trace };
constexpr auto names_of(Op) {
  return std::array{"open", "data", "check", "profile", "prepare", "sample", "release", "trace"};
}

struct Setup {
  std::string device = "auto";
  std::int64_t threads = 0;  // 0 leaves the choice to the worker
  std::string data;          // a folder, or empty for generated images
};

struct Request {
  Op op = Op::open;
  std::optional<Setup> setup;
  std::optional<CaseKey> key;
  std::int64_t steps = 0;
  std::optional<Perturbation> perturbation;
  // These are for the profile of a stretch.
  std::int64_t first = 0;    // the step to begin with, or 0 for the next one
  bool counts_only = false;  // Nothing is wanted that would take further steps or time.
};

// A change that `bench tune` may try on a script. runners/python/trainbench/levers has them all.
struct Suggestion {
  std::string name;
  std::string unfit;  // why it does not apply to this script, if it does not
  std::string edit;
  std::string location;
  std::string source;
  std::vector<std::string> findings;  // that it may cure
  std::vector<std::string> phases;    // that it may shorten; with none, only a finding calls for it
  double saving = 0;                  // a guess at the share of those phases that it saves
  bool changes_numerics = false;
  bool acts_late = false;  // the first steps show nothing of it
  Settings variables;
};

struct Handshake {
  std::int64_t protocol = protocol_version;
  Environment environment;
  std::string program;             // the file that holds the worker's code
  std::vector<std::string> files;  // other code it loaded, beyond mapped libraries
  std::string interpreter;         // A Python worker names its own.
  std::string gpu_uuid;
  std::vector<SuiteSpec> suites;
  bool pausable = true;    // otherwise it is never stopped, and never live beside another worker
  bool fits_twice = true;  // The device has room for a second copy of what it holds now.
  bool spent = false;      // It took steps to find out what a step is, so it cannot be timed.
  bool traces = false;     // it answers `trace`
  std::string step;        // of a script: what marks one, as --step takes it
  std::string step_name;   // the model or function that does
  std::vector<Suggestion> levers;
};

struct DataSummary {
  std::string description;
  std::string fingerprint;
};

struct Prepared {
  double setup_seconds = 0;
  double first_step_seconds = 0;
  std::int64_t period = 1;     // a window is a multiple of this
  std::int64_t min_steps = 1;  // and at least this long
  std::int64_t windows = 0;    // for a workload that ends: it takes exactly this many windows
  std::int64_t images = 0;
  std::optional<std::int64_t> parameters;
  std::string note;
  std::int64_t queue_steps = 0;  // of a stretch on a device: shorter windows would disturb it
  double device_fill = 0;        // the share of the device's memory in use, by anyone
  double compile_seconds = 0;    // the part of the set-up
};

struct Sample {
  double seconds = 0;  // a step
  std::optional<double> device_seconds;
  std::optional<DeviceMemory> device_memory;
  std::vector<Counter> counters;
  std::vector<std::string> warnings;
  std::optional<Coverage> coverage;  // of a script: every step of this launch so far
};

struct Reply {
  Status status = Status::ok;
  std::string message;
  std::optional<Handshake> handshake;
  std::optional<DataSummary> data;
  std::vector<CheckResult> checks;
  std::optional<Work> work;
  std::string uncounted;  // why `work` leaves out most of the step, if it does
  std::optional<Profile> profile;
  std::optional<TrainingTrace> training;
  std::optional<double> samples;  // in a step
  std::optional<double> tokens;
  std::optional<Prepared> prepared;
  std::optional<Sample> sample;
  std::string trace;                  // a file that can be read for as long as the worker lives
  std::vector<std::string> loaded;    // files of code that no earlier reply has named
  std::vector<std::string> delegate;  // in place of an answer: the worker to ask instead
  std::vector<Rank> ranks;
};

std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(std::string_view line);

// Refuses a reply that lacks what `op` asks for, or holds a figure that cannot be.
Reply decode_reply(std::string_view line, Op op);

std::string catalogue_text(const std::vector<SuiteSpec>& suites);

}  // namespace trainbench::inline schema
