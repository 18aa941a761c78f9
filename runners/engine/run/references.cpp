#include "runners/engine/run/references.hpp"

#include <algorithm>
#include <set>

#include <boost/algorithm/string.hpp>

#include "runners/analysis/gate/baselines.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

// Without its quotes, the words inside `sh -c '...'` count one by one too.
Argv words_of(const Origin& origin) {
  return split_command_text(boost::erase_all_copy(redacted(origin.command), "'"));
}

std::string last_part(const std::string& word) { return word.substr(word.rfind('/') + 1); }

Argv arguments_of(const Origin& origin, const std::string& program) {
  const auto words = words_of(origin);
  auto start = std::ranges::find(words, last_part(program), last_part);
  if (start == words.end()) start = std::ranges::find(words, "-m");
  Argv arguments;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto equals = word->find('=');
    const bool is_variable = equals < word->find('/') && !word->starts_with("PYTHONPATH=");
    if (start != words.end() && word <= start && !is_variable) continue;
    // Where a project is checked out may change from one CI job to the next.
    const auto value = word->substr(equals + 1);
    const bool absolute = value.starts_with('/') || value.starts_with("~/");
    arguments.push_back(
        word->substr(0, equals + 1) +
        (absolute ? last_part(value) : fs::path(value).lexically_normal().string()));
  }
  return arguments;
}

bool ran_the_same_program(const Origin& then, const Side& head, const fs::path& baselines) {
  if (then.command == head.origin.command) return true;
  const auto is_heads = [&](const std::string& word) {
    std::error_code no_file;
    const fs::path path = expand_home(word);
    return fs::equivalent(path, head.handshake.program, no_file) ||
           fs::equivalent(baselines / ".." / path, head.handshake.program, no_file);
  };
  return std::ranges::any_of(words_of(then), is_heads) && same_arguments(then, head);
}

}  // namespace

bool same_arguments(const Origin& then, const Side& head) {
  return arguments_of(then, head.handshake.program) ==
         arguments_of(head.origin, head.handshake.program);
}

References stored_references(const fs::path& baselines, const Side& head,
                             const Selection& selection, const Plan& plan) {
  const BaselineStore store(baselines);
  const auto& environment = head.origin.environment;
  References references;
  for (const auto& suite : plan.suites) {
    if (const auto baseline = store.find(environment, suite.name, selection.scale))
      references.merge(references_in(baseline->record));
  }
  if (!selection.suites.empty()) return references;

  // Several workers may share the folder. One launch that measured two suites ties them together.
  const auto launch = [](const Origin& origin) { return origin.date + origin.command; };
  std::set<std::string> ours;
  for (const auto& [id, reference] : references) {
    if (plan.selected.contains(id) && same_arguments(reference.origin, head))
      ours.insert(launch(reference.origin));
  }
  for (const auto& baseline : store.list(environment.machine, {}, selection.scale)) {
    for (auto& [id, reference] : references_in(baseline.record)) {
      if (ours.contains(launch(reference.origin)) ||
          ran_the_same_program(reference.origin, head, baselines)) {
        references.emplace(id, std::move(reference));
      }
    }
  }
  return references;
}

References live_references(const Side& base, const Selection& selection) {
  References references;
  for (const auto& suite : base.handshake.suites) {
    const bool selected =
        selection.suites.empty() || std::ranges::count(selection.suites, suite.name) > 0;
    if (!selected || !suite.scales.contains(selection.scale)) continue;
    for (const auto& key : expand(suite, selection.scale, selection.axes)) {
      const auto result = blank_result(base, suite, key);
      references[result.id] = {.result = result, .origin = base.origin, .live = true};
    }
  }
  return references;
}

bool is_selected(const CaseResult& reference, const Selection& selection) {
  const auto& key = reference.key;
  const bool on_chosen_axes = std::ranges::all_of(selection.axes, [&](const auto& axis) {
    return !key.axes.contains(axis.first) ||
           std::ranges::count(axis.second, key.axes.at(axis.first)) > 0;
  });
  const bool in_suite =
      selection.suites.empty() || std::ranges::count(selection.suites, suite_of(reference.id)) > 0;
  // A record that holds only the contract's fields names no scale.
  const bool at_scale = key.scale.empty() || key.scale == selection.scale;
  return in_suite && at_scale && on_chosen_axes && !reference.custom &&
         selection.filter(reference.id);
}

}  // namespace trainbench::inline engine
