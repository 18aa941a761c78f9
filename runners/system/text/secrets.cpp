#include "runners/system/text/secrets.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <map>
#include <set>

#include <boost/algorithm/string.hpp>

namespace trainbench::inline sys {
namespace {

using Vocabulary = std::set<std::string_view>;
using Secrets = std::vector<Secret>;
constexpr auto nowhere = std::string_view::npos;

// No service issues a shorter token, and models have many settings such as --mask-token 103.
constexpr std::size_t shortest_token = 8;
// A prefix this long still counts as the secret, because a message may cut it short.
constexpr std::size_t telling_start = 12;

bool is_alphanumeric(unsigned char c) { return std::isalnum(c) != 0; }
bool is_in_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-' || c == '.'; }

std::size_t end_of_name(std::string_view text, std::size_t at) {
  return std::find_if_not(text.begin() + at, text.end(), is_in_name) - text.begin();
}

// Splits "--hf-token", "trainer.hubToken" and "HF_TOKEN" alike, into words in lower case.
std::vector<std::string> words_of_name(std::string_view name) {
  std::vector<std::string> words(1);
  unsigned char last = 0;
  for (const unsigned char c : name) {
    const bool boundary = std::isalpha(c) == 0 || (std::isupper(c) != 0 && std::islower(last) != 0);
    if (boundary && !words.back().empty()) words.emplace_back();
    if (std::isalpha(c) != 0) words.back() += static_cast<char>(std::tolower(c));
    last = c;
  }
  std::erase(words, "");
  return words;
}

// How strongly a name suggests a secret. A model's settings have names like a service's, so under a
// doubtful name the value has to look like a secret too.
enum class Secrecy { none, doubtful_key, doubtful_token, token, password };

Secrecy secrecy_of(std::string_view name) {
  static const Vocabulary switches{"use", "no", "add", "with", "skip", "is", "num", "max"};
  static const Vocabulary of_a_model{"pad",   "eos",     "bos",  "unk",   "sep",   "cls",
                                     "mask",  "start",   "end",  "per",   "stop",  "image",
                                     "class", "special", "next", "cache", "public"};
  static const Vocabulary of_a_service{"api",     "access",  "secret", "private", "auth",
                                       "account", "license", "wandb",  "hf",      "hub",
                                       "openai",  "signing", "github", "session"};
  static const Vocabulary tokens{"apikey", "authtoken",  "auth",        "pat",     "dsn",
                                 "cookie", "credential", "credentials", "webhook", "authorization"};
  auto words = words_of_name(name);
  if (words.size() > 1 && (words.back() == "url" || words.back() == "value")) words.pop_back();
  if (words.empty() || switches.contains(words.front())) return Secrecy::none;
  const auto& last = words.back();
  const auto before = words.size() > 1 ? words[words.size() - 2] : "";
  const bool is_variable = std::ranges::none_of(name, boost::is_lower());
  if (last.ends_with("password") || last == "passwd" || last == "passphrase" || last == "secret" ||
      (is_variable && !before.empty() && (last == "pass" || last == "pwd")))
    return Secrecy::password;
  if (of_a_model.contains(before)) return Secrecy::none;
  if (tokens.contains(last) || (last == "id" && before == "key") ||
      ((last == "key" || last == "token") && of_a_service.contains(before)) ||
      (last == "token" && (is_variable || before.empty())))
    return Secrecy::token;
  if (last == "token") return Secrecy::doubtful_token;
  const bool is_a_key = last == "key" && (is_variable || name.starts_with("--"));
  return is_a_key || last == "signature" ? Secrecy::doubtful_key : Secrecy::none;
}

bool is_in_words(std::string_view value) {
  return std::ranges::all_of(value, boost::is_lower() || boost::is_any_of("_"));
}

bool suits(Secrecy secrecy, std::string_view value) {
  switch (secrecy) {
    case Secrecy::password:
      return !value.empty();
    case Secrecy::token:
      return value.size() >= shortest_token;
    case Secrecy::doubtful_token:
      return value.size() >= shortest_token && !is_in_words(value);
    case Secrecy::doubtful_key:  // An object's key in a store is a path, and a metric's is a word.
      return value.size() >= 2 * shortest_token && !is_in_words(value) &&
             (value.find_first_of("/.") == nowhere ||
              std::ranges::any_of(value, boost::is_upper()));
    default:
      return false;
  }
}

// A placeholder, a switch and the path of a file that holds the secret are no secrets themselves.
bool is_secret(std::string_view name, std::string_view value) {
  static const Vocabulary plain{"true", "false", "True", "False", "None",
                                "null", "0",     "1",    "VALUE"};
  if (!suits(secrecy_of(name), value) || plain.contains(value) ||
      std::string_view("${<\1").find(value.front()) != nowhere || value.starts_with("***"))
    return false;
  std::error_code no_file;
  return !std::filesystem::is_regular_file(value.substr(0, PATH_MAX), no_file);
}

bool looks_random(std::string_view value) {
  return value.size() >= shortest_token && std::ranges::any_of(value, boost::is_digit()) &&
         value.find_first_of("([") == nowhere;
}

// Source code and prose also put words after a secret-looking name, as in "unexpected token: 'if'".
// Outside a command, a value therefore has to be quoted beside a quoted name or an equals sign, or
// look random, or be a password that ends its line.
bool stands_out(std::string_view name, std::string_view value, bool is_a_string, bool ends_line) {
  const bool is_code = value.find_first_of("([.") != nowhere;
  return is_a_string || (looks_random(value) && !is_code) ||
         (ends_line && !is_code &&
          (secrecy_of(name) == Secrecy::password || value.size() >= 2 * shortest_token));
}

// Finds the value after a name, as in `--token x`, `TOKEN=x`, `token="x"` and `'token': 'x'`.
void add_value_after(std::string_view text, std::size_t start, std::size_t end, Secrets& found) {
  constexpr std::string_view quotes = "\"'\\";  // A backslash is there in JSON within JSON.
  const auto name = text.substr(start, end - start);
  const bool in_a_query = start > 0 && (text[start - 1] == '?' || text[start - 1] == '&');
  const auto meant = in_a_query && (name == "sig" || name == "key") ? "api_key" : name;
  if (secrecy_of(meant) == Secrecy::none) return;
  const auto after_name = text.find_first_not_of(quotes, end);
  auto at = text.find_first_not_of(' ', after_name);
  if (at == nowhere) return;
  const bool assigns = text[at] == '=' || text[at] == ':';
  const bool is_flag = name.starts_with("--");
  if (!assigns && (!is_flag || text[at] == '-')) return;
  const bool is_setting = text[at] == '=' || after_name > end;
  const bool in_a_command =
      is_flag || (text[end] == '=' && (in_a_query || name.find('.') != nowhere ||
                                       std::ranges::none_of(name, boost::is_lower())));
  if (assigns) at = in_a_command ? at + 1 : text.find_first_not_of(' ', at + 1);
  // A flag's value may be the next item of a printed list, and a header names its scheme first.
  for (const std::string_view lead : {", ", "b'", "b\"", "\\\"", "Basic ", "Token "}) {
    if (at < text.size() && text.substr(at).starts_with(lead))
      at += lead.size() - (lead.ends_with(' ') ? 0 : 1);
  }
  if (at >= text.size()) return;
  const bool quoted = text[at] == '"' || text[at] == '\'';
  const auto ends = quoted                        ? std::string{text[at++], '\n'}
                    : in_a_command && !in_a_query ? " \t\r\n\"'"
                                                  : " \t\r\n\"',;&)}";
  const auto stop = std::min(text.find_first_of(ends, at), text.size());
  auto value = text.substr(at, stop - at);
  if (quoted && value.ends_with('\\')) value.remove_suffix(1);
  const bool ends_line =
      !quoted && (stop == text.size() || text[stop] == '\n' || text[stop] == '\r');
  if ((in_a_command || stands_out(name, value, quoted && is_setting, ends_line)) &&
      is_secret(meant, value))
    found.push_back({at, value.size(), std::string(name)});
}

bool is_a_known_token(std::string_view word) {
  constexpr std::array starts{"hf_",       "ghp_", "gho_",  "ghs_",  "ghu_", "github_pat_",
                              "glpat-",    "sk-",  "xoxb-", "xoxp-", "AKIA", "ASIA",
                              "wandb_v1_", "eyJ",  "pypi-", "AIza"};
  constexpr std::size_t shortest = 20;
  // Names such as hf_hub_download have no capitals.
  return word.size() >= shortest && std::ranges::count_if(word, boost::is_upper()) > 3 &&
         std::ranges::any_of(starts, [&](const char* start) { return word.starts_with(start); });
}

void add_credentials_of_urls(std::string_view text, Secrets& found) {
  for (auto at = text.find("://"); at != nowhere; at = text.find("://", at)) {
    at += 3;
    const auto host = text.substr(at, text.find_first_of("/ \n\"'", at) - at);
    const auto user = host.substr(0, host.rfind('@') == nowhere ? 0 : host.rfind('@'));
    const auto password = user.substr(user.find(':') + 1);
    const bool is_one = password.size() < user.size() || looks_random(password);
    if (is_one && is_secret("password", password))
      found.push_back({at + user.size() - password.size(), password.size(), "password"});
  }
}

Secrets evident_secrets_in(std::string_view text) {
  Secrets found;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = end_of_name(text, start);
    const auto word = text.substr(start, end - start);
    if (is_a_known_token(word)) {
      found.push_back({start, word.find_last_not_of('.') + 1});
    } else if (word.size() > 2 && end < text.size()) {
      add_value_after(text, start, end, found);
    }
    if (word != "Bearer" || end == text.size()) continue;
    const auto token = text.substr(end + 1, text.find_first_of(" \n\"'", end + 1) - end - 1);
    if (is_secret("bearer_token", token)) found.push_back({end + 1, token.size(), "token"});
  }
  add_credentials_of_urls(text, found);
  return found;
}

class KnownSecrets {
 public:
  KnownSecrets() {
    for (char** entry = environ; *entry != nullptr; ++entry) add_setting(*entry);
  }

  void add_setting(std::string_view word) {
    if (const auto equals = word.find('='); equals != nowhere && end_of_name(word, 0) == equals)
      add_if_secret(word.substr(0, equals), word.substr(equals + 1));
    add_evident(word);
  }

  void add_if_secret(std::string_view name, std::string_view value) {
    if (!is_secret(name, value)) return;
    add(name, value);
    // A private key has many lines, and a message may quote any of them.
    std::vector<std::string> lines;
    for (const auto& line : boost::split(lines, value, boost::is_any_of("\r\n"))) {
      if (line.size() >= telling_start) add(name, line);
    }
  }

  void add_evident(std::string_view text) {
    for (const auto& [at, size, name] : evident_secrets_in(text)) add(name, text.substr(at, size));
  }

  void find_in(std::string_view text, Secrets& found) const {
    for (const auto& [value, name] : names_) {
      const auto start = looks_random(value) && value.find_first_of("/ ") >= telling_start
                             ? value.substr(0, telling_start)
                             : value;
      for (auto at = text.find(start); at != nowhere; at = text.find(start, at + 1)) {
        const std::size_t size = std::ranges::mismatch(value, text.substr(at)).in1 - value.begin();
        const bool in_a_word = (at > 0 && is_alphanumeric(text[at - 1])) ||
                               (at + size < text.size() && is_alphanumeric(text[at + size]));
        if (size >= telling_start || !in_a_word) found.push_back({at, size, name});
      }
    }
  }

 private:
  // A password such as "train" or "1234" is hidden only beside its name. Hiding it everywhere would
  // damage the output, and so give it away.
  void add(std::string_view name, std::string_view value) {
    const bool ordinary = std::ranges::all_of(value, boost::is_lower()) ||
                          std::ranges::all_of(value, boost::is_digit());
    if (value.size() >= (ordinary ? shortest_token : 4)) names_.emplace(value, name);
  }

  std::map<std::string, std::string> names_;  // Maps each secret to its name.
};

KnownSecrets& known_secrets() {
  static KnownSecrets known;
  return known;
}

}  // namespace

Secrets secrets_in(std::string_view text) {
  Secrets found;
  known_secrets().find_in(text, found);
  std::ranges::move(evident_secrets_in(text), std::back_inserter(found));
  std::ranges::stable_sort(found, {}, &Secret::at);
  Secrets joined;
  for (auto& secret : found) {
    if (joined.empty() || secret.at > joined.back().at + joined.back().size) {
      joined.push_back(std::move(secret));
    } else {
      auto& last = joined.back();
      last.size = std::max(last.size, secret.at + secret.size - last.at);
    }
  }
  return joined;
}

std::string redacted(std::string_view text) {
  std::string safe;
  std::size_t done = 0;
  for (const auto& secret : secrets_in(text)) {
    safe.append(text.substr(done, secret.at - done)).append("***");
    done = secret.at + secret.size;
  }
  return safe.append(text.substr(done));
}

void remember_secrets_in(const std::vector<std::string>& command) {
  for (std::size_t i = 0; i < command.size(); ++i) {
    known_secrets().add_setting(command[i]);
    if (i > 0 && command[i - 1].starts_with('-') && !command[i].starts_with('-') &&
        command[i - 1].find('=') == nowhere)
      known_secrets().add_if_secret(command[i - 1], command[i]);
  }
}

void remember_secrets_in(std::string_view text) { known_secrets().add_evident(text); }

}  // namespace trainbench::inline sys
