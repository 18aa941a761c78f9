#include "runners/engine/targets/variants.hpp"

#include <algorithm>
#include <regex>
#include <set>

#include <boost/algorithm/string.hpp>

#include "runners/engine/targets/script_variables.hpp"
#include "runners/system/text/error.hpp"

namespace trainbench::inline engine {
namespace {

constexpr std::size_t most_variants = 100;

// A placeholder is marked before the command is split and filled after, so a value is never parsed.
std::string mark_of(const std::string& axis) { return '\1' + axis + '\2'; }

struct Template {
  std::string flag;
  std::string text;
  Argv words;

  Template(std::string typed, const AxisValues& axes, std::string option)
      : flag(std::move(option)), text(std::move(typed)) {
    check_hidden_values(text);
    auto marked = text;
    for (const auto& [axis, values] : axes) {
      boost::replace_all(marked, '{' + axis + '}', mark_of(axis));
      boost::replace_all(marked, '$' + mark_of(axis), "${" + axis + '}');
    }
    if (std::smatch place;
        std::regex_search(marked, place, std::regex(R"((?:^|[ =])\{(\w+)\}(?: |$))")) &&
        marked.find_first_of("\"'") == std::string::npos) {
      throw InputError("{0} has a place for {{{1}}} and no axis fills it; give --axis {1}=V1,V2",
                       flag, place.str(1));
    }
    try {
      words = parse_command(marked, flag).argv;
    } catch (const InputError& error) {
      throw InputError("{}", boost::replace_all_copy(std::string(error.what()), marked,
                                                     with_values_hidden(text)));
    }
    if (with_values_hashed(words).back() != words.back())
      throw InputError("{} sets a variable and has no command; add one, such as 'python train.py'",
                       flag);
  }

  [[nodiscard]] bool names(const std::string& axis) const {
    return std::ranges::any_of(
        words, [&](const std::string& word) { return boost::contains(word, mark_of(axis)); });
  }

  [[nodiscard]] Argv filled(const Settings& values) const {
    auto result = words;
    for (auto& word : result) {
      for (const auto& [axis, value] : values) boost::replace_all(word, mark_of(axis), value);
    }
    return result;
  }
};

void check_axis(const std::string& axis, const Argv& values,
                const std::vector<Template>& templates) {
  if (!std::regex_match(axis, std::regex(R"(\w[\w.-]*)")) || axis == "command" ||
      axis == "variables" || axis == "variant") {
    throw InputError(
        "a script's axis takes a plain name other than command, variables or variant; got '{}'",
        axis);
  }
  if (std::ranges::none_of(templates, [&](const Template& one) { return one.names(axis); })) {
    throw InputError("--axis {0} fills {{{0}}} in a script's command, and none has that", axis);
  }
  if (std::ranges::count(values, "") > 0)
    throw InputError("--axis {} has an empty value; give {}=V1,V2", axis, axis);
}

std::vector<Settings> fillings_of(const Template& command, const AxisValues& axes) {
  std::vector<Settings> fillings(1);
  for (const auto& [axis, values] : axes) {
    if (!command.names(axis)) continue;
    for (auto filling : std::exchange(fillings, {})) {
      for (const auto& value : values) {
        filling[axis] = value;
        if (std::ranges::count(fillings, filling) == 0) fillings.push_back(filling);
        if (fillings.size() > most_variants) return fillings;
      }
    }
  }
  return fillings;
}

ScriptLine line_of(const Template& command, const Settings& filling, const std::string& name,
                   const std::filesystem::path& project) {
  ScriptLine line{.argv = command.filled(filling),
                  .selecting = {command.flag, with_values_hidden(command.text)},
                  .filling = filling};
  Settings capitals;
  for (const auto& [axis, value] : filling) {
    capitals[axis] = boost::to_upper_copy(axis);
    line.called.parts.emplace_back(axis, plain_name(value));
    line.selecting.insert(line.selecting.end(), {"--axis", fmt::format("{}={}", axis, value)});
  }
  if (!name.empty()) {
    line.called.name = plain_name(name);
    line.selecting.insert(line.selecting.end(), {"--name", name});
    return line;
  }
  const auto general = command.filled(capitals);
  const auto text = text_of_name(without_variables(general), project);
  line.called.name = plain_name(text);
  if (const auto hash = hash_of_variables(general); !hash.empty())
    line.called.parts.emplace_back("variables", hash);
  line.former_id = ScriptCase{.name = unredacted_name(text_of_name(line.argv, project))}.id();
  line.id_with_secrets = ScriptCase{unredacted_name(text), line.called.parts}.id();
  return line;
}

}  // namespace

std::vector<Variant> expand(const Variants& variants) {
  const auto& [texts, names, axes, rival_text, project, noun] = variants;
  if (!names.empty() && names.size() != texts.size()) {
    throw InputError("give one --name for each --{}, in their order; got {} and {}", noun,
                     counted(names.size(), "name"), counted(texts.size(), noun));
  }
  if (std::ranges::count(names, "") > 0)
    throw InputError("--name needs a value and got an empty one");
  for (const auto& name : names) {
    if (std::ranges::count(names, name) > 1)
      throw InputError("each --name must be different; got '{}' twice", name);
  }
  std::vector<Template> templates;
  templates.reserve(texts.size());
  for (const auto& text : texts) templates.emplace_back(text, axes, "--" + noun);
  for (const auto& [axis, values] : axes) check_axis(axis, values, templates);
  const auto rival =
      rival_text ? std::optional(Template(*rival_text, axes, "--against-" + noun)) : std::nullopt;

  std::vector<Variant> all;
  std::map<std::string, int> uses;
  for (std::size_t i = 0; i < templates.size(); ++i) {
    for (const auto& filling : fillings_of(templates[i], axes)) {
      auto& [line, other] =
          all.emplace_back(line_of(templates[i], filling, names.empty() ? "" : names[i], project));
      // Two variants may share an id, as one script does under two interpreters.
      if (const int use = ++uses[line.called.id()]; use > 1)
        line.called.parts.emplace_back("variant", std::to_string(use));
      if (!rival) continue;
      for (const auto& [axis, values] : axes) {
        if (rival->names(axis) && !filling.contains(axis))
          throw InputError("--against-{0} has a place for {{{1}}}, so every --{0} needs one", noun,
                           axis);
      }
      other = {.argv = rival->filled(filling), .called = line.called};
    }
    if (all.size() > most_variants)
      throw InputError("a run holds at most {} variants of scripts; give fewer values",
                       most_variants);
  }
  return all;
}

}  // namespace trainbench::inline engine
