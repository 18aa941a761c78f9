#include "runners/cli/project/starter.hpp"

#include <toml++/toml.h>

#include <fstream>
#include <sstream>

#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/json.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

constexpr const char* project_head =
    R"(# `bench run` gates the jobs below. Commands and paths are relative to this file.

threshold = "5%"        # the smallest slowdown that fails
baselines = "baselines" # where `bench baseline save` keeps accepted results

)";

// A project may keep files of its own in results/.
constexpr std::array ignore_lines{R"(/results/*-????????T??????-*.json)", "/results/nightly/"};

std::string job_text(const ProjectJob& job, std::string_view prefix) {
  toml::table settings{{"script", job.script.value()}};
  if (job.step) settings.insert("step", *job.step);
  if (job.timeout) settings.insert("timeout", *job.timeout);
  if (job.steps > 0) settings.insert("steps", job.steps);
  if (job.allow_uploads) settings.insert("allow_uploads", true);
  toml::array paths;
  for (const auto& path : job.allowed_writes) paths.push_back(path);
  if (!paths.empty()) settings.insert("allow_writes", paths);
  std::ostringstream text;
  text << toml::toml_formatter(settings, toml::format_flags::allow_unicode_strings);
  return fmt::format("[{}jobs.{}]\n{}\n", prefix, job.name, text.str());
}

// One workflow serves every project of a repository, each with a step of its own.
void offer_a_step(const fs::path& path, const fs::path& repository, Started& started) {
  const auto setting = "working-directory: " + folder_in_yaml(repository);
  if (!fs::is_regular_file(path) || read_file(path).find(setting) != std::string::npos) return;
  started.lines.push_back(
      fmt::format("If it does not gate this folder yet, add a step:\n      - uses: ./.trainbench\n"
                  "        with:\n          {}\n          name: {}",
                  setting, one_line("trainbench-" + fs::current_path().filename().string())));
}

void write_if_absent(const fs::path& path, const std::string& text, Started& started) {
  const auto shown = path.lexically_proximate(fs::current_path());
  if (fs::exists(fs::symlink_status(path))) {
    started.lines.push_back(fmt::format("Left {} as it is.", shown.string()));
    return;
  }
  write_atomically(path, text);
  started.lines.push_back(fmt::format("Wrote {}.", shown.string()));
  started.written.push_back(shown);
}

void add_ignore_lines(Started& started) {
  const fs::path path = ".gitignore";
  const auto text = fs::exists(path) ? read_file(path) : "";
  std::string more;
  for (const std::string line : ignore_lines)
    more += ("\n" + text).find("\n" + line) == std::string::npos ? line + "\n" : "";
  if (more.empty()) return;
  std::ofstream file(path, std::ios::app);
  file << (text.empty()           ? ""
           : text.ends_with('\n') ? "\n"
                                  : "\n\n")
       << "# The records of bench\n"
       << more;
  if (!file.flush()) throw InputError("cannot write to .gitignore; check its permissions");
  started.lines.emplace_back("Added bench's records to .gitignore.");
  started.written.push_back(path);
}

}  // namespace

Started start_project(const ProjectJob& job, const Workflow& workflow, const fs::path& repository) {
  Started started;
  if (const auto project = find_project()) {
    const bool has_it = std::ranges::count(project->jobs, job.script, &ProjectJob::script) > 0;
    started.lines.push_back(
        fmt::format("Left {} as it is. {}", fs::proximate(project->file).string(),
                    has_it ? "It has this job already."
                           : "To gate this job too, add it there under a new name:"));
    const bool in_pyproject = project->file.filename() != project_file_name;
    if (!has_it) started.lines.push_back(job_text(job, in_pyproject ? "tool.trainbench." : ""));
  } else {
    write_if_absent(fs::current_path() / project_file_name, project_head + job_text(job, ""),
                    started);
  }
  add_ignore_lines(started);
  const auto path = repository / ".github/workflows/trainbench.yml";
  write_if_absent(path, workflow_text(workflow, repository), started);
  offer_a_step(path, repository, started);
  return started;
}

}  // namespace trainbench::inline cli
