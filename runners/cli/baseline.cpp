#include <algorithm>
#include <set>

#include "runners/cli/options.hpp"
#include "runners/cli/registry.hpp"
#include "runners/engine/checkout/kept_workers.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {

struct BaselineOptions {
  std::string baselines = nearest_baselines();
  std::string record;
  std::string from;
  std::string to;
  std::string machine;
  std::string suite;
  std::string scale;
  std::string filter;
  std::string reason;
  bool counts_only = false;
};

namespace {

std::vector<Baseline> selected(const BaselineOptions& options) {
  auto baselines =
      BaselineStore(options.baselines).list(options.machine, options.suite, options.scale);
  const auto wanted = parse_filter(options.filter);
  std::erase_if(baselines, [&](Baseline& baseline) {
    auto& cases = baseline.record.cases;
    std::erase_if(cases, [&](const CaseResult& result) { return !wanted(result.id); });
    return cases.empty();
  });
  return baselines;
}

// Returns true if every origin's worker is in the cache.
bool pin_workers(const Baseline& baseline) {
  bool all = true;
  for (const auto& [name, origin] : baseline.record.origins) {
    all = pin_worker(origin.worker_cache_key, baseline.path) && all;
  }
  return all;
}

std::string commit_text(const Origin& origin) {
  return origin.commit.substr(0, 12) + (origin.dirty ? " with changes" : "");
}

}  // namespace

int baseline_save_command(const BaselineOptions& options) {
  const auto record = read_record(options.record);
  if (!record.complete) {
    throw InputError("{} is unfinished; finish it with `bench run --resume {}`", options.record,
                     shell_word(options.record));
  }
  const auto saved = BaselineStore(options.baselines)
                         .save(record, {.wanted = parse_filter(options.filter),
                                        .reason = options.reason,
                                        .counts_only = options.counts_only});
  if (saved.accepted == 0) {
    throw InputError(
        "{} has no case to accept: {}", options.record,
        saved.refused.empty() ? "none matches --filter" : "the selected ones all failed");
  }
  bool kept = true;
  for (const auto& baseline : saved.baselines) {
    print_line(fmt::format("Saved {} in {}",
                           counted(baseline.record.accepted.back().cases.size(), "case"),
                           baseline.path.string()));
    kept = pin_workers(baseline) && kept;
  }
  for (const auto& id : saved.dropped)
    print_line("Dropped, because the worker no longer has it: " + id);
  for (const auto& id : saved.refused)
    print_line("Not saved, because it failed: " + id, Tone::doubtful);
  const auto no_commit = [](const auto& entry) {
    return entry.second.dirty || entry.second.commit.empty();
  };
  if (!options.counts_only && std::ranges::any_of(record.origins, no_commit)) {
    print_paragraph(
        kept ? "The code is not that of a commit, so only this machine's cache can replay it."
             : "The code is not that of a commit and is not in the cache, so it cannot "
               "be replayed: later runs will use its stored times.");
  }
  return 0;
}

int baseline_rename_command(const BaselineOptions& options) {
  const auto changed = BaselineStore(options.baselines).rename(options.from, options.to);
  if (changed.empty()) {
    throw InputError("no baseline in {} has a case '{}'; `bench baseline show` lists the ids",
                     options.baselines, options.from);
  }
  for (const auto& path : changed) {
    if (std::filesystem::exists(path)) pin_workers({path, read_record(path)});
    print_line("Changed " + path.string());
  }
  return 0;
}

int baseline_list_command(const BaselineOptions& options) {
  const auto baselines = selected(options);
  if (baselines.empty()) print_line(fmt::format("No baselines in {}.", options.baselines));
  Table table({{"baseline"}, {"cases", true}, {"measured"}, {"LibTorch"}});
  for (const auto& [path, record] : baselines) {
    table.add({path, std::to_string(record.cases.size()), record.date.substr(0, 10),
               record.environment.libtorch});
  }
  table.print();
  return 0;
}

int baseline_show_command(const BaselineOptions& options) {
  const auto baselines = selected(options);
  if (baselines.empty()) {
    throw InputError("no baseline in {} matches; `bench baseline list` shows them",
                     options.baselines);
  }
  for (const auto& [path, record] : baselines) {
    print_line(path.string(), Tone::heading);
    print_paragraph(environment_line(record.environment), 2);
    std::map<std::string, std::string> reasons;
    for (const auto& acceptance : record.accepted) {
      for (const auto& id : acceptance.cases) reasons[id] = acceptance.reason;
    }
    Table table({{"case"},
                 {"time a step", true},
                 {"operators", true},
                 {"measured"},
                 {"commit"},
                 {"reason"}});
    for (const auto& result : record.cases) {
      const auto& origin = record.origins.at(result.origin);
      table.add(
          {result.id,
           result.seconds ? format_seconds(*result.seconds) : std::string(enum_name(result.status)),
           result.work ? format_count(result.work->ops) : "", origin.date.substr(0, 10),
           commit_text(origin), reasons[result.id]});
    }
    table.print();
  }
  return 0;
}

int baseline_remove_command(const BaselineOptions& options) {
  if (options.suite.empty() && options.machine.empty() && options.filter.empty()) {
    throw InputError("say what to remove, with --suite, --machine or --filter");
  }
  auto baselines = selected(options);
  const auto machine_of = [](const Baseline& baseline) {
    return baseline.path.parent_path().filename().string();
  };
  if (options.machine.empty()) {  // Counts serve all machines, so only --machine removes them.
    std::erase_if(baselines, [&](const auto& baseline) {
      return machine_of(baseline).starts_with("counts-");
    });
  }
  std::set<std::string> machines;
  for (const auto& baseline : baselines) machines.insert(machine_of(baseline));
  if (machines.size() > 1) {
    throw InputError("this matches the baselines of {}; choose one with --machine",
                     fmt::join(machines, ", "));
  }
  const auto changed =
      BaselineStore(options.baselines).remove(baselines, parse_filter(options.filter));
  if (changed.empty()) {
    throw InputError("no baseline in {} matches; `bench baseline list` shows them",
                     options.baselines);
  }
  for (const auto& path : changed) {
    print_line((std::filesystem::exists(path) ? "Removed cases from " : "Removed ") +
               path.string());
  }
  return 0;
}

void register_baseline(Registry& registry) {
  auto& app =
      *registry.app.add_subcommand("baseline", "Save, rename, list, show or remove baselines");
  const auto options = std::make_shared<BaselineOptions>();
  auto& o = *options;
  app.require_subcommand(1);
  add_baselines_option(app, o.baselines);
  const auto add = [&](const char* name, const char* help, auto command) -> CLI::App& {
    auto* added = app.add_subcommand(name, help);
    add_baselines_option(*added, o.baselines);
    registry.actions[added] = [options, command] { return command(*options); };
    return *added;
  };
  auto& save = add("save", "Accept a record's cases", baseline_save_command);
  option(save, "record", "RECORD", o.record, "A run's record")->required();
  option(save, "--filter", "REGEX", o.filter, "Accept only these cases");
  option(save, "--reason", "TEXT", o.reason, "Why; `baseline show` prints it");
  save.add_flag("--counts-only", o.counts_only, "Keep only the work counts, for any machine");

  auto& rename = add("rename", "Give a case the id that it has now", baseline_rename_command);
  option(rename, "old", "OLD", o.from, "The id in the baselines")->required();
  option(rename, "new", "NEW", o.to, "The id today")->required();

  for (auto* command : {&add("list", "List the baselines", baseline_list_command),
                        &add("show", "Show their cases", baseline_show_command),
                        &add("remove", "Remove baselines or cases", baseline_remove_command)}) {
    option(*command, "suite,--suite", "NAME", o.suite, "Only this suite");
    option(*command, "--scale", "NAME", o.scale, "Only this scale");
    option(*command, "--machine", "NAME", o.machine, "Only this machine");
    option(*command, "--filter", "REGEX", o.filter, "Only these cases");
  }
}

}  // namespace trainbench::inline cli
