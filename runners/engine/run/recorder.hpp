// Keeps a run's record on disk as the run goes on, and picks an interrupted one up again.
#pragma once

#include <filesystem>
#include <map>

#include "runners/engine/run/open.hpp"

namespace trainbench::inline engine {

class Recorder {
 public:
  // `frame` holds what is known before measuring. Throws InputError if `path` is not writable.
  Recorder(std::filesystem::path path, Record frame, std::vector<Part>& parts, Plan& plan);

  // Takes over the finished cases of an earlier record of the same run.
  void restore(const Record& earlier, const std::string& name);
  // Takes over the launches of its unfinished cases, once it is known which cases are paired.
  void restore_launches(const Record& earlier);

  Record& frame() { return frame_; }
  // Adds only the notes that the record does not have yet.
  void note(const std::vector<std::string>& notes);
  void finished(const CaseRun& case_run, std::vector<Verdict> verdicts);

  // Saves if a case has finished, or some seconds have passed, since the last time. A large
  // record is saved less often.
  void save_progress();
  Record save();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  [[nodiscard]] Record assemble() const;

  std::filesystem::path path_;
  Record frame_;
  Plan& plan_;
  std::map<Side*, std::string> origins_;  // The record knows each side by this name.
  std::map<Side*, Settings> earlier_modules_;
  std::map<std::string, std::vector<Verdict>> verdicts_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point saved_ = started_;
  Clock::duration saving_{};  // The last save took this much longer than `unnoticed_save`.
  bool has_unsaved_case_ = true;
};

}  // namespace trainbench::inline engine
