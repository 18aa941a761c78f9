// The folder of accepted records: <folder>/<machine>/<suite>-<scale>.json.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runners/model/record/record.hpp"

namespace trainbench::inline analysis {

using CaseFilter = std::function<bool(const std::string& id)>;

struct Baseline {
  std::filesystem::path path;
  Record record;
};

struct SaveOptions {
  CaseFilter wanted;
  std::string reason;
  bool counts_only = false;  // Keeps only what holds on any machine, as counts-<device>.
};

struct Saved {
  std::vector<Baseline> baselines;
  std::size_t accepted = 0;
  std::vector<std::string> refused;  // These cases failed, so their earlier entries stay.
  std::vector<std::string> dropped;  // The worker no longer has these cases.
};

// A machine's name becomes a folder's name.
void check_machine_name(const std::string& name);

// Finds "baselines", here or in the nearest folder above that has some, within this project.
std::filesystem::path nearest_baselines();

// Every change locks the folder and replaces whole files, so concurrent changes all survive.
class BaselineStore {
 public:
  explicit BaselineStore(std::filesystem::path folder);

  // Each argument that is not empty narrows the list.
  [[nodiscard]] std::vector<Baseline> list(const std::string& machine = {},
                                           const std::string& suite = {},
                                           const std::string& scale = {}) const;

  // Returns the id of every stored case.
  [[nodiscard]] std::vector<std::string> ids() const;

  // Returns this machine's baseline, or else the other machine's whose counts carry over best.
  [[nodiscard]] std::optional<Baseline> find(const Environment& environment,
                                             const std::string& suite,
                                             const std::string& scale) const;

  // Adds or replaces the wanted cases, and leaves the others as they are.
  [[nodiscard]] Saved save(const Record& record, const SaveOptions& options) const;

  // Each returns the files that it changed.
  [[nodiscard]] std::vector<std::filesystem::path> rename(const std::string& from,
                                                          const std::string& to) const;
  [[nodiscard]] std::vector<std::filesystem::path> remove(const std::vector<Baseline>& from,
                                                          const CaseFilter& unwanted) const;

 private:
  [[nodiscard]] Baseline open(const Environment& environment, const std::string& suite,
                              const std::string& scale) const;

  std::filesystem::path folder_;
};

}  // namespace trainbench::inline analysis
