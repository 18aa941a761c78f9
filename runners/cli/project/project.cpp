#include "runners/cli/project/project.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <ranges>
#include <regex>

#include "runners/model/record/metric.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/shell.hpp"
#include "runners/system/text/spelling.hpp"
#include "runners/system/text/units.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

// Reads the keys of one table, and refuses any that nobody asked for.
class Keys {
 public:
  Keys(const toml::node& node, std::string title) : node_(node), title_(std::move(title)) {
    if (!node.is_table()) refuse(node, title_ + " has to be a table");
  }

  [[noreturn]] static void refuse(const toml::node& node, const std::string& what) {
    throw InputError("{}:{}: {}", *node.source().path, node.source().begin.line, what);
  }

  [[noreturn]] static void refuse_value(const toml::node& node, std::string_view key,
                                        std::string_view rule) {
    std::ostringstream value;
    node.is_floating_point() ? value << node.value_or(0.0) : value << toml::node_view(node);
    refuse(node, fmt::format("{} takes {}; got {:.80}", key, rule, value.str()));
  }

  const toml::node* find(const char* key) {
    known_.emplace_back(key);
    return node_.as_table()->get(key);
  }

  void read(const char* key, std::optional<std::string>& value, std::string_view example) {
    const auto* node = find(key);
    if (node == nullptr) return;
    value = node->value_exact<std::string>();
    if (!value || value->empty())
      refuse_value(*node, key, fmt::format("text in quotes, such as \"{}\"", example));
  }

  template <typename Parse>
  void read(const char* key, std::optional<std::string>& value, std::string_view example,
            Parse parse) {
    read(key, value, example);
    const auto* node = node_.as_table()->get(key);
    try {
      if (node != nullptr) parse(*value, key);
    } catch (const InputError& error) {
      refuse(*node, error.what());
    }
  }

  void read(const char* key, int& value, int most) {
    const auto* node = find(key);
    if (node == nullptr) return;
    const auto number = node->value_exact<std::int64_t>().value_or(0);
    if (number < 1 || number > most)
      refuse_value(*node, key, fmt::format("a whole number from 1 to {}", most));
    value = static_cast<int>(number);
  }

  void read(const char* key, bool& value) {
    const auto* node = find(key);
    if (node != nullptr && !node->is_boolean()) refuse_value(*node, key, "true or false");
    if (node != nullptr) value = node->value_or(false);
  }

  void read(const char* key, std::vector<std::string>& values) {
    if (const auto* node = find(key)) values = texts_in(*node, key);
  }

  // One value stands for a list of one.
  static std::vector<std::string> texts_in(const toml::node& node, std::string_view key) {
    const auto text_of = [&](const toml::node& item) {
      if (item.is_integer()) return std::to_string(item.value_or(std::int64_t{}));
      if (item.is_floating_point())
        return std::regex_replace(fmt::format("{}", item.value_or(0.0)), std::regex(R"(^-?\d+$)"),
                                  "$&.0");
      if (item.value_or(std::string()).empty())
        refuse_value(item, key, "numbers, or text in quotes");
      return item.value_or(std::string());
    };
    if (!node.is_array()) return {text_of(node)};
    std::vector<std::string> texts;
    for (const auto& item : *node.as_array()) texts.push_back(text_of(item));
    return texts;
  }

  void refuse_others() const {
    for (const auto& [key, value] : *node_.as_table()) {
      if (std::ranges::count(known_, key.str()) > 0) continue;
      refuse(value, fmt::format("{} has no key '{}'; {}", title_, key.str(),
                                suggestion(key.str(), known_)));
    }
  }

 private:
  const toml::node& node_;
  std::string title_;
  std::vector<std::string> known_;
};

void read_thresholds(const toml::node& node, ProjectJob& job) {
  if (!node.is_table())
    Keys::refuse_value(node, "thresholds", "a table, such as { evaluation = \"50%\" }");
  Keys keys(node, "thresholds");
  const auto read = [&](const char* key, const std::string& metric) {
    std::optional<std::string> text;
    keys.read(key, text, "25%", parse_percentage);
    if (text) job.thresholds[metric] = parse_percentage(*text, key);
  };
  for (const auto& spec : metrics::measured) {
    if (spec.segment && spec.segment != SegmentKind::steps)
      read(names_of(SegmentKind{}).at(static_cast<std::size_t>(*spec.segment)), spec.name);
  }
  read("job", metrics::job.name);
  read("memory", metrics::host_memory.name);
  read("device_memory", metrics::device_memory.name);
  read("device_work", metrics::device_work.name);
  read("kernel_launches", metrics::kernel_launches.name);
  read("throughput", Metric{}.name);
  if (const auto* steps = node.as_table()->get("steps"))
    Keys::refuse(*steps, "the threshold for the training steps is called throughput");
  keys.refuse_others();
}

// Reads the settings that the project may give all its jobs, and that a job may override.
void read_shared_settings(Keys& keys, ProjectJob& job) {
  keys.read("threshold", job.threshold, "5%", parse_percentage);
  if (const auto* thresholds = keys.find("thresholds")) read_thresholds(*thresholds, job);
  keys.read("budget", job.budget, "10m", parse_duration);
  keys.read("timeout", job.timeout, "10m", parse_duration);
  keys.read("device", job.device, "cpu");
  keys.read("threads", job.threads, 4096);
  keys.read("steps", job.steps, 1'000'000);
  keys.read("same_training", job.same_training);
  keys.read("allow_writes", job.allowed_writes);
  keys.read("allow_uploads", job.allow_uploads);
  keys.read("environment", job.environment, "conda env create -p $TRAINBENCH_ENV");
}

std::vector<std::string> read_axes(const toml::node& axes) {
  if (!axes.is_table()) Keys::refuse_value(axes, "axes", "a table, such as { batch = [16, 64] }");
  std::vector<std::string> all;
  for (const auto& [name, node] : *axes.as_table()) {
    const auto values = Keys::texts_in(node, name.str());
    const auto has_comma = [](const std::string& value) {
      return value.find(',') != std::string::npos;
    };
    if (values.empty() || std::ranges::any_of(values, has_comma))
      Keys::refuse_value(node, name.str(),
                         "a list of values with no comma in them, such as [16, 64]");
    all.push_back(fmt::format("{}={}", name.str(), fmt::join(values, ",")));
  }
  return all;
}

// At the top of the file such a key is for the jobs that can use it. In a job it would do nothing.
void refuse_idle_keys(const toml::node& node, const ProjectJob& job) {
  const auto only_for = [&](std::string_view kinds, std::initializer_list<const char*> keys) {
    for (const auto* key : keys) {
      if (const auto* idle = node.as_table()->get(key))
        Keys::refuse(*idle, fmt::format("{} is only for {}, and would do nothing in the job {}; "
                                        "take it out",
                                        key, kinds, job.name));
    }
  };
  if (!job.script) only_for("a script", {"step", "steps", "same_training", "thresholds"});
  if (job.command) only_for("a script, a suite or a worker", {"device"});
  if (job.script || job.command) {
    only_for("a suite or a worker", {"data"});
  } else {
    only_for("a script or a command", {"allow_uploads"});
    if (!job.build && !job.environment)
      only_for("a script, a command or a build", {"allow_writes"});
  }
}

ProjectJob read_job(const toml::node& node, const std::string& name, ProjectJob job) {
  check_job_name(name);
  if (!node.is_table())
    Keys::refuse(
        node,
        fmt::format("{} belongs to a job; put it under a heading such as [jobs.train]", name));
  if (const auto* astray = node.as_table()->get("baselines"))
    Keys::refuse(*astray, "baselines is for the whole project; put it above the first job");
  Keys keys(node, "the job " + name);
  job.name = name;
  keys.read("script", job.script, "python train.py");
  keys.read("command", job.command, "build/my_benchmarks");
  keys.read("worker", job.worker, "python suite.py");
  keys.read("suite", job.suites);
  keys.read("filter", job.filter, "batch=16");
  keys.read("scale", job.scale, "quick");
  keys.read("step", job.step, "optimizer");
  keys.read("build", job.build, "make");
  keys.read("data", job.data, "data/cifar");
  read_shared_settings(keys, job);
  if (const auto* axes = keys.find("axes")) job.axes = read_axes(*axes);
  keys.refuse_others();
  const std::array kinds{job.script.has_value(), job.command.has_value(),
                         job.worker || !job.suites.empty()};
  if (std::ranges::count(kinds, true) != 1) {
    Keys::refuse(
        node,
        fmt::format("the job {} needs just one of script, command, and suite or worker, as in "
                    "script = \"python train.py\"",
                    name));
  }
  refuse_idle_keys(node, job);
  if (!job.script) job.thresholds.clear();
  return job;
}

Project read_project(const toml::node& node, const fs::path& file) {
  Keys keys(node, "the project");
  ProjectJob defaults;
  read_shared_settings(keys, defaults);
  std::optional<std::string> baselines;
  keys.read("baselines", baselines, "baselines");
  const auto* jobs = keys.find("jobs");
  for (const auto* key : {"script", "command", "suite", "worker", "axes"}) {
    if (const auto* astray = node.as_table()->get(key))
      Keys::refuse(
          *astray,
          fmt::format("{} belongs to a job; put it under a heading that ends in jobs.NAME, such as "
                      "[{}jobs.train]",
                      key, file.filename() == project_file_name ? "" : "tool.trainbench."));
  }
  keys.refuse_others();
  Project project{.file = file,
                  .baselines = file.parent_path() / expand_home(baselines.value_or("baselines"))};
  if (jobs == nullptr) return project;
  if (!jobs->is_table())
    Keys::refuse(*jobs, "jobs takes a table for each job, with a heading such as [jobs.train]");
  std::multimap<toml::source_position, ProjectJob> in_order;
  for (const auto& [name, job] : *jobs->as_table())
    in_order.emplace(name.source().begin, read_job(job, std::string(name.str()), defaults));
  std::ranges::move(std::views::values(in_order), std::back_inserter(project.jobs));
  return project;
}

// A broken pyproject.toml that does not mention trainbench is not an error.
bool is_meant_for_us(const fs::path& file) {
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable)) return false;
  if (file.filename() == project_file_name) return true;
  const auto text = read_file(file);
  try {
    return static_cast<bool>(toml::parse(text)["tool"]["trainbench"]);
  } catch (const toml::parse_error&) {
    return std::regex_search(text, std::regex(R"(tool ?\. ?["']?trainbench|\n ?trainbench ?[.=])"));
  }
}

std::optional<Project> project_in(const fs::path& file) {
  if (!is_meant_for_us(file)) return std::nullopt;
  const bool ours = file.filename() == project_file_name;
  const auto text = read_file(file);
  const auto shown = fs::proximate(file).string();
  try {
    const auto document = toml::parse(text, shown);
    const auto* table = document["tool"]["trainbench"].node();
    if (ours && table != nullptr && document.size() > 1)
      Keys::refuse(*table,
                   "some keys are under tool.trainbench and some are not; take that prefix out");
    return read_project(table != nullptr ? *table : document, file);
  } catch (const toml::parse_error& error) {
    throw InputError(
        "{}:{}: this is not TOML. Put text such as \"5%\" in plain quotes, and save the file as "
        "UTF-8. {}",
        shown, error.source().begin.line, error.description());
  }
}

}  // namespace

void check_job_name(const std::string& name) {
  static const std::regex plain(R"(\w[\w-]*)");
  if (name.size() <= 64 && std::regex_match(name, plain)) return;
  throw InputError("a job's name takes up to 64 letters, digits, _ and -; got '{:.80}'", name);
}

std::optional<Project> project_at(const fs::path& folder) {
  auto own = project_in(folder / project_file_name);
  auto pyproject = project_in(folder / "pyproject.toml");
  if (own && pyproject) {
    throw InputError(
        "{} and [tool.trainbench] in the pyproject.toml beside it both describe the project; keep "
        "one",
        fs::proximate(own->file).string());
  }
  return own ? own : pyproject;
}

fs::path project_folder() {
  std::error_code unreadable;
  for (auto folder = fs::current_path();; folder = folder.parent_path()) {
    // Anyone may leave a file in a folder such as /tmp, and this one names commands to run.
    if ((fs::status(folder, unreadable).permissions() & fs::perms::sticky_bit) != fs::perms::none)
      break;
    if (is_meant_for_us(folder / project_file_name) || is_meant_for_us(folder / "pyproject.toml"))
      return folder;
    if (folder == folder.root_path() || fs::exists(folder / ".git", unreadable)) break;
  }
  return fs::current_path();
}

std::optional<Project> find_project() { return project_at(project_folder()); }

}  // namespace trainbench::inline cli
