// Runs a baseline's code again, beside the head's: its kept worker, or else its commit.
//
// A replay is evidence only while it can be shown to be what the baseline measured. One whose
// fingerprint or work counts differ is dropped, and the stored measurements are used.
#pragma once

#include <array>
#include <map>

#include "runners/analysis/gate/judge.hpp"
#include "runners/engine/run/request.hpp"
#include "runners/engine/schedule/schedule.hpp"

namespace trainbench::inline engine {

class Replays {
 public:
  Replays(const Target& target, const Side& head, const ProgressSink& sink);

  // Pairs the case with the code that measured its baseline, if that code is available.
  void pair(CaseRun& case_run, const Reference& reference);

  // Returns the next inspection that the base needs, if any. A base that turns out not to
  // match its baseline is replaced or dropped.
  std::optional<Inspection> examine(CaseRun& case_run);

  // Explains why some baselines are not replayed.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  enum Source : std::size_t { kept, commit, sources };
  struct Attempt {
    std::optional<Side> side;
    std::string refusal;
    std::size_t files_audited = 0;
  };
  struct Code {
    const Origin* origin = nullptr;
    std::array<Attempt, sources> attempts;
    bool given_up = false;
  };
  struct Pairing {
    const Reference* reference;
    Code* code;
    Source source = kept;
  };

  [[nodiscard]] Side open(const Origin& origin, Source source) const;
  bool is_sound(Code& code, Source source);
  void choose_side(CaseRun& case_run, Pairing& pairing);

  const Target& target_;
  const Side& head_;
  const ProgressSink& sink_;
  std::map<std::string, Code> codes_;
  std::map<const CaseRun*, Pairing> pairings_;
  std::size_t edited_ = 0;
};

}  // namespace trainbench::inline engine
