// Keeps a search's measurements on disk. The search is a function of those answers, so an
// interrupted one resumes by asking the same questions again.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "runners/model/protocol/readings.hpp"
#include "runners/system/files/files.hpp"

namespace trainbench::inline engine {

class Journal {
 public:
  using Answer = std::optional<double>;

  // Searches with the same identity share a journal. Throws InputError while one is running.
  Journal(const std::string& identity, bool restart);

  [[nodiscard]] bool resumes() const { return resumes_; }
  [[nodiscard]] std::filesystem::path record_path() const { return folder_ / "ends.json"; }

  // A question that is asked again gets its next answer.
  Answer answer(const std::string& question, const std::function<Answer()>& measure);
  [[nodiscard]] std::size_t answers_given() const;

  void note_failure(const std::string& key, const std::string& reason);
  [[nodiscard]] const Settings& failures() const { return entries_.failures; }

  void discard() const;

  struct Entries {
    std::map<std::string, std::vector<Answer>> answers;
    Settings failures;
  };

 private:
  void save() const;

  std::filesystem::path folder_;
  Descriptor lock_;
  bool resumes_ = false;
  Entries entries_;
  std::map<std::string, std::size_t> asked_;
};

}  // namespace trainbench::inline engine
