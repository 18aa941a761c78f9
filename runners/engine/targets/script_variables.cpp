#include "runners/engine/targets/script_variables.hpp"

#include <algorithm>
#include <map>
#include <regex>

#include <boost/algorithm/string.hpp>

#include "runners/system/files/digest.hpp"
#include "runners/system/text/error.hpp"
#include "runners/system/text/secrets.hpp"
#include "runners/system/text/shell.hpp"

namespace trainbench::inline engine {
namespace fs = std::filesystem;
namespace {

bool is_setting(const std::string& word) {
  const auto equals = word.find('=');
  return equals != std::string::npos &&
         std::regex_match(word.substr(0, equals), std::regex(R"([A-Za-z_]\w*)"));
}

// Finds the variables that an `env` sets before Python starts. parse_command has already put an
// `env` before any leading settings.
template <typename List>
auto settings_in(List& words) {
  std::vector<decltype(&words.front())> settings;
  bool for_env = false;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (is_setting(*word)) {
      if (for_env || word == words.begin() || (!settings.empty() && settings.back() == &word[-1]))
        settings.push_back(&*word);
      continue;
    }
    if (is_named(*word, R"(python[\d.]*)")) break;
    for_env = is_named(*word, "env") || (for_env && (word->starts_with('-') || word[-1] == "-u"));
    if (!for_env && after_python(words) == words.begin()) break;
  }
  return settings;
}

std::string hashed(const std::string& setting) {
  const auto value = setting.find('=') + 1;
  const auto here = fs::current_path().string();
  return fmt::format("{}{:.12}", setting.substr(0, value),
                     digest(abbreviate_home(boost::replace_all_copy(setting, here, "."))));
}

// Where a project is checked out may change from one CI job to the next.
std::string without_place(const std::string& setting) {
  const auto value = setting.find('=') + 1;
  const bool absolute = setting[value] == '/' || setting[value] == '~';
  return absolute ? setting.substr(0, value) + setting.substr(setting.rfind('/') + 1) : setting;
}

std::map<std::string, std::string>& hidden_values() {
  static std::map<std::string, std::string> values;
  return values;
}

// The value of --hf-token is taken from HF_TOKEN, unless that name already stands for another.
std::string variable_for(const std::string& name, const std::string& value) {
  const auto stem = boost::to_upper_copy(std::regex_replace(
      boost::trim_left_copy_if(name.empty() ? "secret" : name, !boost::is_alpha()),
      std::regex(R"(\W)"), "_"));
  for (int number = 1;; ++number) {
    auto candidate = number == 1 ? stem : fmt::format("{}_{}", stem, number);
    const auto set = variable(candidate.c_str());
    if ((set.empty() || set == value) &&
        hidden_values().try_emplace(candidate, value).first->second == value)
      return candidate;
  }
}

}  // namespace

Argv without_variables(const Argv& words) {
  const auto settings = settings_in(words);
  if (settings.empty() || settings.back() == &words.back()) return words;
  return {words.begin() + (settings.back() - words.data()) + 1, words.end()};
}

Argv with_values_hashed(Argv words) {
  for (auto* setting : settings_in(words)) *setting = hashed(*setting);
  return words;
}

std::string hash_of_variables(const Argv& words) {
  Argv settings;
  for (const auto* setting : settings_in(words)) settings.push_back(hashed(*setting));
  std::ranges::sort(settings);
  return settings.empty() ? "" : digest(fmt::format("{}", settings)).substr(0, 8);
}

bool sets_the_same(const std::string& recorded, const Argv& words) {
  const auto base_argv = split_command_text(recorded);
  const auto placeless = [](const std::string* setting) { return without_place(*setting); };
  return std::ranges::is_permutation(settings_in(base_argv), settings_in(words), {}, placeless,
                                     placeless);
}

std::string with_values_hidden(const std::string& text) {
  const std::regex setting(
      R"re((\s*(?:(?:(?![^\s=]*python)[^\s=]+\s+){0,8}?(?:[^\s=]*/)?env\s+(?:-u\s+\w+\s+|-\S+\s+)*)?["']?))re"
      R"(([A-Za-z_]\w*)=)");
  const std::regex holds_no_secret(R"re("?(\$\w+|\$\{\w+(:\?)?\}|\{\w+\}|)"?)re");
  std::string hidden;
  auto rest = text.begin();
  for (std::smatch found; std::regex_search(rest, text.end(), found, setting,
                                            std::regex_constants::match_continuous);) {
    auto lead = found.str(1);
    char quote = lead.ends_with('"') || lead.ends_with('\'') ? lead.back() : '\0';
    if (quote != '\0') lead.pop_back();
    for (rest = found[0].second;
         rest != text.end() &&
         (quote != '\0' || std::isspace(static_cast<unsigned char>(*rest)) == 0);
         ++rest) {
      if (*rest == '\\' && quote != '\'' && rest + 1 != text.end()) {
        ++rest;
      } else if (*rest == quote || (quote == '\0' && (*rest == '"' || *rest == '\''))) {
        quote = quote == '\0' ? *rest : '\0';
      }
    }
    const std::string value(found[0].second, rest);
    const bool harmless =
        lead == found.str(1) && value.size() < 100 && std::regex_match(value, holds_no_secret);
    hidden += fmt::format("{}{}={}", lead, found.str(2),
                          harmless ? value : "\"${" + found.str(2) + ":?}\"");
  }
  return with_secrets_hidden(hidden + std::string(rest, text.end()));
}

std::string with_secrets_hidden(const std::string& text) {
  std::string hidden;
  std::size_t done = 0;
  char quote = '\0';
  for (const auto& [at, size, name] : secrets_in(text)) {
    for (const char c : text.substr(done, at - done)) {
      if (c == quote || (quote == '\0' && (c == '"' || c == '\''))) quote = c == quote ? '\0' : c;
    }
    const std::string edge = quote == '"' ? "" : quote == '\0' ? "\"" : "'\"";
    hidden += fmt::format("{}{}${{{}:?}}{}", text.substr(done, at - done), edge,
                          variable_for(name, text.substr(at, size)),
                          std::string(edge.rbegin(), edge.rend()));
    done = at + size;
  }
  return hidden + text.substr(done);
}

void export_hidden_values() {
  for (const auto& [name, value] : hidden_values()) setenv(name.c_str(), value.c_str(), 0);
}

void check_hidden_values(const std::string& text) {
  const std::regex needed(R"(\$\{(\w+):\?\})");
  for (std::sregex_iterator found(text.begin(), text.end(), needed), end; found != end; ++found) {
    if (!variable(found->str(1).c_str()).empty()) continue;
    throw InputError(
        "the script needs a value for {0}, which no record holds because it may be a secret; put "
        "{0}=VALUE before this command",
        found->str(1));
  }
}

}  // namespace trainbench::inline engine
