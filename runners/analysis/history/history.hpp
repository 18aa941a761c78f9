// Many results to a series for each case, and the lasting changes in it.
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

struct Series {
  std::string id;
  std::vector<std::optional<double>> seconds;  // by run
};

struct Change {
  std::string id;
  std::size_t index = 0;  // of the first run after it
  double ratio = 1;
  ChangeKind kind = ChangeKind::code;
  std::string commits;                   // "OLD..NEW", as `git log` takes it
  std::vector<std::string> environment;  // whatever else differs between those two runs
};

struct History {
  std::int64_t format = record_format;
  std::vector<PastRun> runs;  // oldest first
  std::vector<Series> series;
  std::vector<Change> changes;
};

// Keeps only the times of each record, so that years of them fit in memory.
class HistoryIndex {
 public:
  // Throws InputError for a record with no date.
  void add(const std::filesystem::path& file, const Record& record);

  [[nodiscard]] History history(double threshold) const;
  [[nodiscard]] bool repeats_a_case() const;
  // The latest run, and before it those of the same half day whose cases were not run again.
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
    std::string workload;  // times compare only while this stays the same
  };

 private:
  [[nodiscard]] std::vector<std::size_t> order() const;

  std::vector<Run> runs_;
  std::map<std::string, std::vector<Point>> points_;  // by case id
};

}  // namespace trainbench::inline analysis
