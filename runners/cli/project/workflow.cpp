#include "runners/cli/project/workflow.hpp"

#include <regex>
#include <sstream>

#include <boost/algorithm/string.hpp>

#include "runners/engine/checkout/installation.hpp"
#include "runners/system/files/files.hpp"
#include "runners/system/process/process.hpp"
#include "runners/system/text/json.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline cli {
namespace fs = std::filesystem;
namespace {

constexpr const char* hosted_runner = R"(    runs-on: ubuntu-latest
    # container: IMAGE # Any image that is based on Debian or Ubuntu will do.)";

constexpr const char* own_gpu_runner =
    R"(    # A pull request's code runs on this machine. In a public repository, require approval for all
    # outside contributors, under Settings > Actions > General.
    runs-on: [self-hosted, linux, x64] # Add your GPU runner's own label.
    # container: { image: IMAGE, options: --gpus all --ipc host })";

constexpr const char* workflow_form =
    R"(# Gates the training speed of each pull request on its base.
name: trainbench

on: pull_request

permissions:
  contents: read
  pull-requests: write # for the comment

concurrency:
  group: trainbench-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  gate:
@RUNNER@
    steps:
      - name: Give a container git and Python
        if: job.container.id
        run: |
          if ! git --version || ! python3 -c 'import ensurepip'; then
            apt-get update
            DEBIAN_FRONTEND=noninteractive apt-get install -y ca-certificates git python3-venv
          fi
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The base is checked out too.

      - uses: actions/setup-python@v6
        if: ${{ !job.container.id }}
        with:
          python-version: @PYTHON@

      - name: Install what the job needs
        working-directory: @FOLDER@
        run: |
          python3 -m venv --system-site-packages "$RUNNER_TEMP/job"
          export PATH="$RUNNER_TEMP/job/bin:$PATH"
          echo "$RUNNER_TEMP/job/bin" >>"$GITHUB_PATH"@INSTALL@

      - name: Fetch trainbench
        env:
          ADDRESS: @ADDRESS@
          COMMIT: @COMMIT@
        run: |
          git init --quiet .trainbench
          git -C .trainbench fetch --quiet --depth 1 "$ADDRESS" "$COMMIT"
          git -C .trainbench checkout --quiet FETCH_HEAD

      - uses: ./.trainbench
        with:
          working-directory: @FOLDER@
)";

// A pyproject.toml may hold nothing but the settings of tools.
bool is_a_package() {
  const std::regex table(R"((^|\n)\[(project|build-system)\])");
  return fs::exists("setup.py") ||
         (fs::exists("pyproject.toml") && std::regex_search(read_file("pyproject.toml"), table));
}

// Looks in the current folder, and then at the top of the repository.
std::optional<fs::path> nearest(const char* name, const fs::path& repository) {
  for (const auto& folder : {fs::path("."), fs::relative(repository)}) {
    if (auto path = (folder / name).lexically_normal(); fs::exists(path)) return path;
  }
  return {};
}

// pip takes capitals, dots and underscores in a name for lower case and hyphens.
bool is_named_in(std::string list, const std::string& name) {
  boost::to_lower(list);
  std::ranges::replace_if(list, boost::is_any_of("_."), '-');
  return std::regex_search(list, std::regex("(^|\n\\s*|[\"'])" + name + "($|[^-a-z0-9])"));
}

}  // namespace

Source own_source() {
  const auto stored = sources_folder() / "origin";
  const auto lines = is_installed_copy()
                         ? run_to_end({.argv = {"cat", stored}}).lines
                         : run_to_end({.argv = {"bash", sources_folder() / "ci/origin"}}).lines;
  return lines.size() == 2 ? Source{lines[0], lines[1]} : Source{};
}

void add_packages(Workflow& workflow, const std::string& interpreter,
                  const std::vector<std::string>& loaded) {
  const ScratchFolder scratch;
  const auto list = scratch.path() / "loaded";
  write_atomically(list, boost::join(loaded, "\n"));
  const auto found = run_to_end({.argv = {interpreter, "-m", "trainbench.packages_used", list}});
  if (!found.ok || found.lines.empty()) return;
  workflow.python = found.lines.front();
  workflow.packages.assign(found.lines.begin() + 1, found.lines.end());
}

std::vector<std::string> install_commands(const Workflow& workflow, const fs::path& repository) {
  if (nearest("uv.lock", repository))
    return {"pip install uv",
            R"(VIRTUAL_ENV="$RUNNER_TEMP/job" uv sync --locked --active --inexact)"};
  if (nearest("poetry.lock", repository))
    return {"pip install poetry", R"(VIRTUAL_ENV="$RUNNER_TEMP/job" poetry install)"};
  std::vector<std::string> pip{"pip", "install"};
  std::string declared;
  if (const auto list = nearest("requirements.txt", repository)) {
    pip.insert(pip.end(), {"-r", list->string()});
    declared = read_file(*list);
  }
  if (is_a_package()) {
    // The install is editable, or else the old commit would import the head's copy too.
    pip.insert(pip.end(), {"-e", "."});
    for (const auto* file : {"pyproject.toml", "setup.py", "setup.cfg"})
      declared += fs::exists(file) ? "\n" + read_file(file) : "";
  }
  // Many projects leave PyTorch out of their lists. A version could clash with what they do pin.
  const bool has_lists = pip.size() > 2;
  for (const auto& package : workflow.packages) {
    const auto name = package.substr(0, package.find('='));
    if (!is_named_in(declared, name)) pip.push_back(has_lists ? name : package);
  }
  return pip.size() > 2 ? std::vector{command_text(pip)} : std::vector<std::string>{};
}

// A string in JSON is one in YAML too.
std::string folder_in_yaml(const fs::path& repository) {
  return one_line(fs::relative(".", repository).string());
}

std::string workflow_text(const Workflow& workflow, const fs::path& repository) {
  const auto& [address, commit] = workflow.source;
  std::string install;
  for (const auto& command : install_commands(workflow, repository))
    install += "\n          " + command;
  std::string text = workflow_form;
  for (const auto& [mark, value] : std::initializer_list<std::pair<const char*, std::string>>{
           {"@RUNNER@", workflow.on_own_gpu ? own_gpu_runner : hosted_runner},
           {"@PYTHON@", one_line(workflow.python)},
           {"@INSTALL@", install},
           {"@ADDRESS@", one_line(address)},
           {"@COMMIT@", one_line(commit.empty() ? "HEAD" : commit)},
           {"@FOLDER@", folder_in_yaml(repository)}})
    boost::replace_all(text, mark, value);
  return text;
}

}  // namespace trainbench::inline cli
