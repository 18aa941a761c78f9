#include <algorithm>

#include <boost/algorithm/string/trim.hpp>

#include "runners/analysis/gate/acceptances.hpp"
#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/model/record/tally.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {

struct AcceptOptions {
  std::string record;
  std::string reason;
  std::string baselines = nearest_baselines();
};

namespace {

// A baseline is its own ceiling: later runs are held to the measurements that it now has.
void accept_into_baselines(const Record& record, const std::vector<AcceptedChange>& changes,
                           const AcceptOptions& options) {
  const BaselineStore store(options.baselines);
  const auto is_accepted = [&](const std::string& id) {
    return std::ranges::count(changes, id, &AcceptedChange::id) > 0;
  };
  const auto is_gone = [&](const std::string& id) {
    return is_accepted(id) && std::ranges::count(record.cases, id, &CaseResult::id) == 0;
  };
  for (const auto& path : store.remove(store.list(record.environment.machine), is_gone))
    print_line("Removed the lost cases from " + path.string());
  for (const auto& [path, baseline] :
       store.save(record, {.wanted = is_accepted, .reason = options.reason}).baselines) {
    for (const auto& [name, origin] : baseline.origins) pin_worker(origin.worker_cache_key, path);
    print_line("Saved the new figures in " + path.string());
  }
  print_line("Commit the baselines with your change.");
}

}  // namespace

int accept_command(const AcceptOptions& options) {
  if (boost::trim_copy(options.reason).empty())
    throw InputError("--reason says why the change is intended, for its reviewers; got nothing");
  const auto record = read_record(options.record);
  if (!record.complete)
    throw InputError("{} is unfinished; accept the record of a whole run", options.record);
  if (!has_acceptable_reference(record)) {
    throw InputError(
        "accept takes a run that was gated with --against or on the folder of baselines, and {} "
        "was "
        "not; run the gate in one of those ways",
        options.record);
  }
  const auto changes = changes_to_accept(record);
  if (changes.empty()) {
    throw InputError(
        "{} has no regression and no lost case to accept. A job that fails has to be fixed",
        options.record);
  }
  if (record.run->base_commit.empty()) {
    accept_into_baselines(record, changes, options);
    return 0;
  }
  const auto path = write_acceptance(options.baselines, changes, options.reason);
  for (const auto& change : changes) {
    print_line(fmt::format("Accepted {} of {}{}",
                           change.ceiling ? "the " + change.metric : "the loss", change.id,
                           change.ceiling ? ", up to " + format_ratio(*change.ceiling) : ""));
  }
  print_line("It counts only in the change that adds it. Commit it with that change:");
  print_line("  " + pasteable_command({"git", "add", "--force", path}));
  return 0;
}

void register_accept(Registry& registry) {
  auto [app, o] = registry.add<AcceptOptions>(
      "accept", "Let one intended slowdown or lost case through the gate", accept_command);
  option(app, "record", "RECORD", o.record, "Of the run that did not pass")->required();
  option(app, "--reason", "TEXT", o.reason, "Why it is intended, for the reviewers")->required();
  add_baselines_option(app, o.baselines);
}

}  // namespace trainbench::inline cli
