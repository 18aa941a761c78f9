#include "runners/engine/bisect/journal.hpp"

#include "runners/system/files/digest.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;

void fields(auto& field, Journal::Entries& e) {
  field("answers", e.answers);
  field("failures", e.failures);
}

Journal::Journal(const std::string& identity, bool restart)
    : folder_(fs::absolute(cache_folder()) / "searches" / digest(identity)) {
  fs::create_directories(folder_);
  lock_ = try_lock_folder(folder_);
  if (!lock_) throw InputError("the same bisection is running already; wait for it, or end it");
  // After this long, the machine and its packages may have changed.
  constexpr std::chrono::days shelf_life(2);
  if (restart || fs::file_time_type::clock::now() - fs::last_write_time(folder_) > shelf_life)
    discard();
  resumes_ = fs::exists(record_path());
  if (const auto path = folder_ / "answers.json"; resumes_ && fs::exists(path))
    entries_ = json_as<Entries>(parse_json(read_file(path)));
}

Journal::Answer Journal::answer(const std::string& question,
                                const std::function<Answer()>& measure) {
  const auto number = asked_[question]++;
  if (number == entries_.answers[question].size()) {
    const auto fresh = measure();
    entries_.answers[question].push_back(fresh);
    save();
  }
  return entries_.answers[question][number];
}

std::size_t Journal::answers_given() const {
  std::size_t all = 0;
  for (const auto& [question, times] : asked_) all += times;
  return all;
}

void Journal::note_failure(const std::string& key, const std::string& reason) {
  entries_.failures.emplace(key, reason);
  save();
}

void Journal::save() const {
  write_atomically(folder_ / "answers.json", indented(as_json(entries_)));
}

void Journal::discard() const {
  fs::remove(record_path());
  fs::remove(folder_ / "answers.json");
}

}  // namespace trainbench::inline engine
