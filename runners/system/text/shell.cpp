#include "runners/system/text/shell.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include <boost/algorithm/string/replace.hpp>

#include "runners/system/text/error.hpp"

namespace trainbench::inline sys {
namespace {

// A shell expands neither ~ nor $HOME inside single quotes, so each stands outside them.
std::string word_without_home(std::string_view word) {
  const auto home = variable("HOME") + "/";
  if (home.size() <= 2 || word.empty()) return shell_word(word);
  std::string text;
  for (std::size_t at = 0; (at = word.find(home)) != std::string_view::npos;) {
    if (at > 0) text += shell_word(word.substr(0, at));
    text += text.empty() ? "~/" : R"("$HOME"/)";
    word.remove_prefix(at + home.size());
  }
  return word.empty() ? text : text + shell_word(word);
}

}  // namespace

std::string shell_word(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=/.,:%@").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string(word);
  return "'" + boost::replace_all_copy(std::string(word), "'", R"('\'')") + "'";
}

std::string command_text(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words | std::views::transform(shell_word), " "));
}

std::vector<std::string> split_command_text(std::string_view text) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\'') {
      quoted = !quoted;
    } else if (text[i] == ' ' && !quoted) {
      words.emplace_back();
    } else {
      words.back() += !quoted && text.substr(i).starts_with("\\'") ? text[++i] : text[i];
    }
  }
  return words;
}

std::string pasteable_command(const std::vector<std::string>& words) {
  return fmt::format("{}", fmt::join(words | std::views::transform(word_without_home), " "));
}

std::string abbreviate_home(std::string text) {
  if (const auto home = variable("HOME"); home.size() > 1)
    boost::replace_all(text, home + "/", "~/");
  return text;
}

std::string expand_home(std::string text) {
  boost::replace_all(text, "~/", variable("HOME") + "/");
  return text;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace trainbench::inline sys
