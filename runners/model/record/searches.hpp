// What `bench bisect` and `bench tune` add to a record.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace trainbench::inline schema {

struct Culprit {
  std::string commit;
  std::string subject;
  std::string parent;  // `ratio` is relative to this commit, the nearest ancestor that runs.
  std::vector<std::string> untested;  // These lie between the two, and may be the culprit.
  std::string id;
  std::string metric;
  double ratio = 1;
  std::optional<double> low;
  std::optional<double> high;
  std::vector<std::string> cause;
  std::string location;
};

struct Bisection {
  std::string good;
  std::string bad;
  std::int64_t commits = 0;
  std::int64_t probes = 0;  // Pairs and counts are tallied after the ends are compared.
  std::string headline;
  std::vector<std::string> notes;
  std::vector<Culprit> culprits;  // The oldest comes first.
};

enum class LeverResult { recommended, changes_numbers, redundant, no_gain, failed, unconfirmed };
constexpr auto names_of(LeverResult) {
  return std::array{"recommended", "changes_numbers", "redundant",
                    "no_gain",     "failed",          "unconfirmed"};
}

// A ratio is the time with the lever over the time without it.
struct Lever {
  std::string name;
  LeverResult result = LeverResult::no_gain;
  std::optional<double> ratio;
  std::optional<double> low;
  std::optional<double> high;
  std::int64_t launches = 0;
  std::optional<bool> same_training;
  std::optional<double> loss_difference;  // The largest difference is given as a share of the loss.
  std::string message;                    // This describes its training, or says why it failed.
  std::string edit;
  std::string location;
  std::string source;
};

struct Combination {
  std::vector<std::string> levers;
  double ratio = 1;
  double low = 1;
  double high = 1;
  std::int64_t launches = 0;
};

struct UntriedLever {
  std::string name;
  std::string reason;
};

struct Tuning {
  std::vector<Lever> levers;
  Combination best;
  std::vector<UntriedLever> untried;
  std::vector<std::string> notes;
};

}  // namespace trainbench::inline schema
