#include "runners/engine/tune/tune.hpp"

#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/cli/registry.hpp"
#include "runners/output/messages/describe.hpp"
#include "runners/output/terminal/results.hpp"
#include "runners/output/terminal/text.hpp"

namespace trainbench::inline cli {

struct TuneOptions {
  std::string job;
  WorkerOptions worker;
  std::vector<std::string> axes;
  std::vector<std::string> levers;
  std::string budget = "8m";
  std::string threshold = "5%";
  std::string out;
  bool json = false;
};

int tune_command(TuneOptions options) {
  if (options.worker.scripts.empty())
    take_projects_script(options.job, options.worker, options.axes, options.out);
  TuneRequest request{.steps = options.worker.steps,
                      .levers = options.levers,
                      .threshold = parse_percentage(options.threshold, "--threshold"),
                      .budget = parse_duration(options.budget, "--budget")};
  const auto scripts = parse_scripts(options.worker, options.axes);
  if (scripts.own.size() != 1) {
    throw InputError(
        "tune takes one script, from the project file that `bench init` writes or as --script "
        "'python train.py'; got {}",
        scripts.own.size());
  }
  request.script = scripts.own.front();
  request.target_set = parse_target(options.worker, scripts);
  const auto path = search_record_path(options.out, "tune", request.target_set);
  Progress progress;
  const auto record = tune(request, sink_for(progress));
  progress.clear();
  if (options.json) {
    fmt::print("{}", record_text(record));
  } else {
    const auto& plain = record.cases.front();
    print_paragraph(environment_line(record.environment));
    if (plain.seconds && plain.coverage) {
      print_paragraph(fmt::format("As it is, a step takes {}. Each launch timed {}.",
                                  format_seconds(*plain.seconds),
                                  counted(plain.coverage->steps(), "step")));
    }
    print_chapters(record);
    print_line("\nRecord: " + from_start(path));
  }
  write_record(path, record);
  return 0;
}

void register_tune(Registry& registry) {
  auto [app, o] =
      registry.add<TuneOptions>("tune", "Find the edits that make a script faster", tune_command);
  add_script_options(app, o.worker);
  option(app, "--job", "NAME", o.job, "A script of the project file")->excludes("--script");
  option(app, "--axis", "NAME=VALUE", o.axes, "Fill {NAME} in the script");
  option(app, "--budget", "DURATION", o.budget, "For the whole search");
  option(app, "--lever", "NAME", o.levers, "Try only these (default: as the explanation suggests)")
      ->delimiter(',');
  option(app, "--threshold", "PERCENT", o.threshold, "The smallest gain that is worth an edit");
  option(app, "--timeout", "DURATION", o.worker.timeout, "Limit for one step or one set-up");
  option(app, "--out", "FILE", o.out, "Where the record goes (default: a new file in results/)");
  app.add_flag("--json", o.json, "Print the record and nothing else");
}

}  // namespace trainbench::inline cli
