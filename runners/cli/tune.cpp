#include "runners/search/tune.hpp"

#include "runners/cli/options.hpp"
#include "runners/cli/project_jobs.hpp"
#include "runners/prose/describe.hpp"
#include "runners/terminal/results.hpp"
#include "runners/terminal/text.hpp"

namespace trainbench {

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
  request.target = parse_target(options.worker, scripts);
  const auto path = search_record_path(options.out, "tune", request.target);
  Progress progress;
  const auto record = tune(request, narrator_for(progress));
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

}  // namespace trainbench
