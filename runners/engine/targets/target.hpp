// A Target knows how to launch one kind of job, both at the head and at a base commit.
// docs/contributing.md lists what a new kind needs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runners/engine/checkout/fingerprint.hpp"
#include "runners/engine/checkout/git.hpp"
#include "runners/engine/schedule/plan.hpp"
#include "runners/engine/targets/base_code.hpp"

namespace trainbench::inline engine {

using Argv = std::vector<std::string>;

// An old commit's job ended before its first step.
struct BaseFails : InputError {
  BaseFails(const std::string& message, std::string cause)
      : InputError("{}", message), fault_of_ours(std::move(cause)) {}

  std::string fault_of_ours;  // It is empty if the base seems to be broken by itself.
};

// Every function that opens a side throws InputError if it cannot.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] const std::optional<Repository>& repository() const { return repository_; }

  // Opens the code as it is on disk now, and caches what is needed to replay it later.
  [[nodiscard]] Side open_head(const Setup& setup, Seconds timeout) const;
  // Opens the code on disk as the other side of `head`, and caches nothing.
  [[nodiscard]] Side open_rival(const Side& head) const;
  // Opens the cached copy of the worker that measured a baseline.
  [[nodiscard]] virtual Side open_kept(const Origin& origin, const Side& head) const;
  // Checks the commit out and builds it, with its own dependencies.
  [[nodiscard]] Side open_commit(const std::string& commit, const Setup& setup,
                                 Seconds timeout) const;
  // Returns why a base's failure may be bench's doing, or nothing.
  [[nodiscard]] std::string blame_for(const BaseTree& tree, const std::string& failure) const;

  // Names what a side of an old commit has loaded that is not that commit's code, if anything.
  [[nodiscard]] std::optional<std::string> borrowed_from_head(const Side& base) const;

  // Returns what the two sides may share although the change has altered it, or nothing.
  [[nodiscard]] std::string doubt_about(const Side& base) const;

  [[nodiscard]] std::vector<std::filesystem::path> inputs() const {
    return files_named_by(command());
  }
  // Returns false for a program that chooses its device itself.
  [[nodiscard]] virtual bool takes_a_device() const { return true; }
  virtual void narrow(Selection& /*selection*/) const {}
  // Returns the arguments of `bench run` that select just this case.
  [[nodiscard]] virtual Argv selecting(const CaseKey& key) const;
  // Returns the id of the head's case, if a stored baseline has that very case under `id`.
  [[nodiscard]] virtual std::optional<std::string> migrated_id(const std::string& /*id*/,
                                                               const Origin& /*origin*/) const {
    return std::nullopt;
  }
  // Returns what the user should know before the first launch, if anything.
  [[nodiscard]] virtual std::string announcement() const { return {}; }

 protected:
  explicit Target(std::optional<Repository> repository) : repository_(std::move(repository)) {}

  [[nodiscard]] virtual Command command() const = 0;
  [[nodiscard]] virtual BaseCode base_code(const std::string& commit) const = 0;
  // Returns whether a failure to start is the base's own error, rather than its refusal of
  // the head's command or settings.
  [[nodiscard]] virtual bool is_a_crash(const std::string& /*failure*/) const { return false; }
  // The interpreter is known once the head has been opened and has named one.
  [[nodiscard]] const std::string& python() const { return head_.interpreter; }
  [[nodiscard]] virtual Side open(Command command, const Setup& setup, Seconds timeout) const;
  [[nodiscard]] virtual Side open_and_keep(const Setup& setup, Seconds timeout) const = 0;
  // Returns whether an old commit may load this file of the head's checkout.
  [[nodiscard]] virtual bool may_share(const std::filesystem::path& /*file*/) const {
    return false;
  }
  // Returns whether --build applies to this target and was not given.
  [[nodiscard]] virtual bool lacks_a_build() const { return false; }

 private:
  std::optional<Repository> repository_;
  mutable Handshake head_;
};

// Every launch gets the same fixed thresholds for glibc's allocator, unless the user has set any.
Side probe_with_steady_allocator(Program program);

Footprint footprint_of(const Side& side);

// Brings the side's origin up to date with what its launches have loaded so far.
void update_fingerprint(Side& side);

}  // namespace trainbench::inline engine
