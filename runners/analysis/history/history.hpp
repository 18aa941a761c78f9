// Turns many results into a series for each case, and finds the lasting changes in it.
#pragma once

#include <chrono>
#include <filesystem>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

inline constexpr double default_change = 0.05;

enum class ChangeKind { code, machine };
constexpr auto names_of(ChangeKind) { return std::array{"code", "machine"}; }

struct PastRun {
  std::string file;
  std::string date;
  std::string commit;
  std::string machine;
};

// A segment of a job, its total or its peak memory.
struct MetricHistory {
  std::string metric;
  std::string words;
  std::vector<std::optional<double>> values;  // There is one entry for each run.
};

struct CaseHistory {
  std::string id;
  std::vector<std::optional<double>> seconds;  // There is one entry for each run.
  std::vector<MetricHistory> metrics;          // Only a script has these.
};

struct Change {
  std::string id;
  std::size_t index = 0;  // The index is that of the first run after the change.
  double ratio = 1;
  ChangeKind kind = ChangeKind::code;
  std::string commits;                   // The form is "OLD..NEW", as `git log` takes it.
  std::vector<std::string> environment;  // These settings also differ between the two runs.
};

struct History {
  std::int64_t format = record_format;
  std::vector<PastRun> runs;  // The oldest comes first.
  std::vector<CaseHistory> series;
  std::vector<Change> changes;
};

// Keeps only the times and the peak memory of each record, so that years of them fit in memory.
class HistoryIndex {
 public:
  // Throws InputError for a record with no date.
  void add(const std::filesystem::path& file, const Record& record);

  [[nodiscard]] History history(double threshold) const;
  [[nodiscard]] bool repeats_a_case() const;
  // Returns the latest run, after those of the same half day whose cases were not run again.
  [[nodiscard]] std::vector<std::filesystem::path> latest_files() const;

  struct Run {
    std::filesystem::path path;
    std::chrono::sys_seconds date;
    std::string commit;
    Settings environment;
  };
  struct Point {
    std::size_t run = 0;
    double seconds = 0;
    std::string workload;  // Times are comparable only while this stays the same.
    std::map<const MetricSpec*, double> metrics;
  };

 private:
  [[nodiscard]] std::vector<std::size_t> order() const;

  std::vector<Run> runs_;
  std::map<std::string, std::vector<Point>> points_;  // The key is the case id.
};

}  // namespace trainbench::inline analysis
