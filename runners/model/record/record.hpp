// The record: everything a run measured and concluded. docs/reference/formats.md describes its JSON
// form.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runners/model/protocol/catalogue.hpp"
#include "runners/model/record/finding.hpp"
#include "runners/model/record/measurement.hpp"
#include "runners/model/record/metric.hpp"
#include "runners/model/record/searches.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline schema {

inline constexpr std::int64_t record_format = 1;

enum class Evidence { none, count, stored, paired };  // For time, later values are stronger.
enum class Decision { regressed, improved, unchanged, inconclusive, added, missing, incomparable };

constexpr auto names_of(Evidence) { return std::array{"none", "count", "stored", "paired"}; }
constexpr auto names_of(Decision) {
  return std::array{"regressed", "improved", "unchanged",   "inconclusive",
                    "new",       "missing",  "incomparable"};
}

// The code that measured a case. A baseline accepted case by case has several origins.
struct Origin {
  std::string date;
  Environment environment;
  std::string command;  // This is only for display. A replay never executes text from a record.
  std::string worker_cache_key;  // The worker is cached under this name.
  std::string commit;
  bool dirty = false;
  std::string job;  // It names the project's job, if all of that job was run.
  // Each maps a name to content hashes. engine/checkout/fingerprint.hpp fills and compares them.
  Settings files;     // The program had loaded this code, itself included, at its handshake.
  Settings modules;   // It loaded this code later.
  Settings packages;  // It imported these installed Python packages.
  Settings inputs;    // Its command line names these files.
};

struct Verdict {
  std::string id;
  Metric metric;
  Decision decision = Decision::inconclusive;
  Evidence evidence = Evidence::none;
  std::optional<double> ratio;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<double> before;
  std::optional<double> after;
  std::optional<double> resolution;  // Stored evidence could catch no smaller slowdown than this.
  bool not_compared = false;         // The reference has this metric, and it could not be compared.
  bool alarming = false;     // The result is inconclusive, but looks far too bad to let through.
  std::string muted;         // This says why the verdict cannot fail the run, if it cannot.
  bool accepted = false;     // It is muted by `bench accept`, for this change alone.
  std::string explained_by;  // It follows from this failing metric, and is shown as its evidence.
  std::string note;
  std::vector<std::string> cause;
  std::string location;  // A regression names the user's line that slowed most, if one stands out.
  std::string reference_commit;
  std::string reproduce;
};

struct TrainingVerdict {
  std::optional<bool> same;  // It is empty if the comparison cannot tell.
  std::string message;
  std::vector<std::optional<double>> reference_losses;
  bool loss_rises = false;  // It is set only if the reference's loss falls.
};

struct CaseResult : Measurement {
  std::string id;
  std::string label;
  bool custom = false;              // The case is reached only through --axis.
  std::optional<Measurement> base;  // The base was measured in alternation with this case.

  // These are reported beside the verdicts, and do not decide the outcome.
  std::optional<TrainingVerdict> training_verdict;
  std::vector<Verdict> advisory_verdicts;
};

struct SuiteHeading {
  std::string name;
  std::string question;
  std::string scale;
  std::string timed;  // This says what a step is, where that is less than a training step.
  std::string note;

  // A user's own job is as large as it is, whatever the scale.
  [[nodiscard]] bool has_sizes() const { return name != "script" && name != "command"; }
};

// What the run was asked to do: enough to resume it, merge it and work out its exit status.
struct RunPlan {
  std::vector<std::string> arguments;
  std::vector<std::string> shard_arguments;  // A merged record keeps one shard's arguments here.
  std::map<std::string, std::vector<std::string>> jobs;  // With several jobs, each lists its cases.
  std::string selection;  // This hashes every selected case and its conditions, over all shards.
  std::int64_t shard = 1;
  std::int64_t shards = 1;
  std::string against;  // The user named this baseline or old code, if any.
  bool against_live_code = false;
  std::string base_commit;    // This is the merge base that --against named.
  bool same_code = false;     // That commit is the very code that was measured.
  std::string baseline_date;  // The oldest baseline in use has this date.
  std::string reference;      // This hashes the stored results that all shards are compared with.
  double threshold = 0;
  std::optional<double> drift;  // It is set only if the user gave one.
  Evidence require = Evidence::none;
  bool strict = false;
  std::vector<std::string> baselined;  // In these suites, a case of some shard has a reference.
  std::vector<std::string> gaps;  // Each is lost evidence that belongs to no case, such as a shard.
  Settings sources;  // A partial run lists the code that the other parts must load too.
};

// The gate's answer for the whole run, so that whatever shows a record need decide nothing.
struct Outcome {
  std::int64_t exit = 0;
  std::string headline;
  std::vector<std::string> problems;
};

struct Acceptance {
  std::string date;
  std::string reason;
  std::vector<std::string> cases;
};

struct Record {
  std::int64_t format = record_format;
  std::string date;
  bool complete = true;
  double wall_seconds = 0;
  double step_seconds = 0;  // This part of `wall_seconds` was spent inside timed steps.
  Environment environment;
  std::optional<RunPlan> run;
  std::map<std::string, Origin> origins;
  std::vector<SuiteHeading> suites;
  std::vector<CaseResult> cases;
  std::vector<CaseResult> pending;  // These were unfinished when an incomplete run stopped.
  std::vector<Contrast> contrasts;
  std::vector<Verdict> verdicts;
  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::optional<Outcome> outcome;
  std::optional<Bisection> bisection;
  std::optional<Tuning> tuning;
  std::vector<Acceptance> accepted;  // A baseline keeps the reason for each case's values.
};

Record read_record(const std::filesystem::path& path);
void write_record(const std::filesystem::path& path, const Record& record);
std::string record_text(const Record& record);

// Adds the cases of `more`, and all that it says about them.
void append_record(Record& all, Record more);

// A record that was read from Google Benchmark's JSON has this kind of worker.
inline constexpr const char* imported_worker = "gbench";
inline bool is_imported(const Record& record) {
  return record.environment.worker == imported_worker;
}

std::string suite_of(std::string_view id);

}  // namespace trainbench::inline schema
