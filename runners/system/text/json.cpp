#include "runners/system/text/json.hpp"

#include <set>

#include "runners/system/text/secrets.hpp"

namespace trainbench::inline sys {
namespace {

constexpr int max_depth = 64;

// Runs before the parser, which would first build the whole of a hostile document.
void check_depth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted) {
      if (c == '\\') ++i;
      quoted = c != '"';
    } else if (c == '"') {
      quoted = true;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > max_depth) {
      throw InputError("JSON may nest {} deep and this nests deeper", max_depth);
    }
  }
}

// The parser would silently keep the last of the repeated keys.
JsonIn::parser_callback_t refusing_repeated_keys() {
  using Event = JsonIn::parse_event_t;
  return [open = std::vector<std::set<std::string>>()](int /*depth*/, Event event,
                                                       JsonIn& parsed) mutable {
    if (event == Event::object_start) open.emplace_back();
    if (event == Event::object_end) open.pop_back();
    if (event == Event::key && !open.back().insert(parsed.get<std::string>()).second) {
      throw InputError("it gives {} twice in one object; keep one", parsed.dump());
    }
    return true;
  };
}

bool holds_objects(const JsonOut& json) {
  return std::any_of(json.begin(), json.end(), [](const JsonOut& item) {
    return item.is_object() || (item.is_array() && holds_objects(item));
  });
}

void redact(JsonOut& json) {
  // These hold hashes and names of ours, which a password may equal and must not damage.
  static const std::set<std::string_view> ours{
      "commit",   "reference_commit", "base_commit", "kept",  "seal",
      "date",     "status",           "verdict",     "kind",  "metric",
      "evidence", "require",          "omitted",     "phase", "better"};
  if (json.is_string()) json = redacted(json.get_ref<const std::string&>());
  if (json.is_array()) std::for_each(json.begin(), json.end(), redact);
  if (!json.is_object()) return;
  auto safe = JsonOut::object();
  auto& entries = safe.get_ref<JsonOut::object_t&>();
  for (auto& [key, value] : json.get_ref<JsonOut::object_t&>()) {
    if (value.is_object() || !ours.contains(key)) redact(value);
    entries.emplace_back(redacted(key), std::move(value));
  }
  json = std::move(safe);
}

void indent(const JsonOut& json, int depth, std::string& out) {
  constexpr int always_open = 2;
  const bool list_of_text = json.is_array() && !json.empty() && json.front().is_string();
  const bool open =
      json.is_structured() && !json.empty() &&
      (holds_objects(json) || (depth < always_open && (json.is_object() || list_of_text)));
  if (!open) {
    out += one_line(json);
    return;
  }
  out += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    out += item == json.begin() ? "\n" : ",\n";
    out.append(depth + 1, ' ');
    if (json.is_object()) out += one_line(item.key()) + ": ";
    indent(*item, depth + 1, out);
  }
  out += '\n';
  out.append(depth, ' ');
  out += json.is_object() ? '}' : ']';
}

}  // namespace

JsonIn parse_json(std::string_view text, bool typed_by_hand) {
  check_depth(text);
  try {
    return JsonIn::parse(text, typed_by_hand ? refusing_repeated_keys() : nullptr, true,
                         typed_by_hand);
  } catch (const JsonIn::parse_error& error) {
    if (text.find_first_not_of(" \t\r\n") == std::string_view::npos)
      throw InputError("it is empty");
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
      throw InputError("it is saved as UTF-16; save it as UTF-8");
    }
    const auto line = std::ranges::count(text.substr(0, error.byte - 1), '\n') + 1;
    if (error.byte > text.size()) throw InputError("it is cut short at line {}", line);
    throw InputError("line {} is not JSON (a stray comma, a log line or a merge conflict?)", line);
  } catch (const JsonIn::out_of_range&) {
    throw InputError("it holds a number too large to represent");
  }
}

std::string one_line(const JsonOut& json) {
  return json.dump(-1, ' ', false, JsonOut::error_handler_t::replace);
}

std::string indented(JsonOut json) {
  redact(json);
  std::string out;
  indent(json, 0, out);
  return out + '\n';
}

namespace json_detail {

std::string Path::text() const {
  if (parent == nullptr) return "the top level";
  const auto outer = parent->parent == nullptr ? "" : parent->text();
  if (key.empty()) return fmt::format("{}[{}]", outer, index);
  return fmt::format("{}{}{}", outer, outer.empty() ? "" : ".", key);
}

void refuse(const Path& path, std::string_view expected, const JsonIn& json) {
  const auto found = json.is_structured() ? fmt::format("an {}", json.type_name()) : json.dump();
  throw InputError("{} must be {}; got {:.60}", path.text(), expected, found);
}

JsonOut number(double value) {
  if (!std::isfinite(value)) return nullptr;
  if (value == std::floor(value) && std::abs(value) <= 0x1p53) {
    return static_cast<std::int64_t>(value);
  }
  return value;
}

void FieldReader::others(std::map<std::string, std::string>& values) {
  for (const auto& [name, value] : object.items()) {
    if (std::ranges::count(known, name) > 0) continue;
    values[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
}

}  // namespace json_detail
}  // namespace trainbench::inline sys
