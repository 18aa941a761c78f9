// Maps plain structs to and from JSON. A type lists its fields once, for both directions:
//
//   void fields(auto& field, Sample& s) { field("seconds", s.seconds, Presence::required); }
//
// Only the few files that define a format include this; nlohmann_json is slow to compile.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <nlohmann/json.hpp>

#include "runners/system/text/error.hpp"
#include "runners/system/text/names.hpp"

namespace trainbench::inline sys {

using JsonIn = nlohmann::json;
using JsonOut = nlohmann::ordered_json;

enum class Presence {
  optional,  // The field is left out when it holds its default.
  always,    // The field is always written, as null if need be.
  required,  // The field is always written, and reading fails without it.
};

// Throws InputError with the line and the likely cause. What is typed by hand may hold comments,
// and may not repeat a key.
JsonIn parse_json(std::string_view text, bool typed_by_hand = false);
std::string one_line(const JsonOut& json);
// Indents the outer levels and keeps small values on one line, so that files diff well. All JSON
// that is stored or printed comes from here, with its secrets redacted.
std::string indented(JsonOut json);

namespace json_detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool is = false;
template <template <typename...> typename Template, typename... Args>
inline constexpr bool is<Template<Args...>, Template> = true;

// A value's position in a document. The text of a path is built only for an error.
struct Path {
  const Path* parent = nullptr;
  std::string_view key;
  std::size_t index = 0;
  [[nodiscard]] std::string text() const;
};

[[noreturn]] void refuse(const Path& path, std::string_view expected, const JsonIn& json);
JsonOut number(double value);

template <typename T>
JsonOut write(const T& value);
template <typename T>
void read(const JsonIn& json, T& value, const Path& path);

struct FieldWriter {
  static constexpr bool reads = false;
  JsonOut& object;

  template <typename T>
  void operator()(const char* name, const T& value, Presence presence = Presence::optional,
                  const T& absent = T{}) {
    if (presence == Presence::optional) {
      if constexpr (is<T, std::optional>) {
        if (!value) return;
      } else if constexpr (std::is_scalar_v<T>) {
        if (value == absent) return;
      } else if constexpr (requires { value.empty(); }) {
        if (value.empty()) return;
      }
    }
    object[name] = write(value);
  }
  void others(const std::map<std::string, std::string>& values) {
    for (const auto& [name, value] : values) object[name] = value;
  }
};

struct FieldReader {
  static constexpr bool reads = true;
  const JsonIn& object;
  const Path& path;
  std::vector<std::string_view> known;

  template <typename T>
  void operator()(const char* name, T& value, Presence presence = Presence::optional,
                  const T& /*absent*/ = T{}) {
    known.emplace_back(name);
    const Path inner{.parent = &path, .key = name};
    if (const auto found = object.find(name); found != object.end()) {
      read(*found, value, inner);
    } else if (presence == Presence::required) {
      throw InputError("{} is missing", inner.text());
    }
  }
  void others(std::map<std::string, std::string>& values);
};

template <typename T>
JsonOut write(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return enum_name(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return number(value);
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (is<T, std::optional>) {
    return value ? write(*value) : JsonOut();
  } else if constexpr (is<T, std::vector>) {
    auto array = JsonOut::array();
    for (const auto& item : value) array.push_back(write(item));
    return array;
  } else if constexpr (is<T, std::map>) {
    auto object = JsonOut::object();
    for (const auto& [key, item] : value) object[key] = write(item);
    return object;
  } else {
    auto object = JsonOut::object();
    FieldWriter writer{object};
    fields(writer, const_cast<T&>(value));  // The writer changes nothing.
    return object;
  }
}

template <typename T>
void read(const JsonIn& json, T& value, const Path& path) {
  if constexpr (std::is_enum_v<T>) {
    const auto names = names_of(value);
    const auto found = std::ranges::find_if(names, [&](const char* name) { return json == name; });
    if (found == names.end()) refuse(path, fmt::format("one of {}", fmt::join(names, ", ")), json);
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, bool>) {
    if (!json.is_boolean()) refuse(path, "true or false", json);
    value = json.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    if (!json.is_number()) refuse(path, "a number", json);
    const auto real = json.get<double>();
    if (std::is_integral_v<T> && (real != std::floor(real) || std::abs(real) > 0x1p53)) {
      refuse(path, "a whole number", json);
    }
    value = static_cast<T>(real);
  } else if constexpr (std::is_same_v<T, std::string>) {
    if (!json.is_string()) refuse(path, "text in quotes", json);
    value = json.get<std::string>();
  } else if constexpr (is<T, std::optional>) {
    if (!json.is_null()) read(json, value.emplace(), path);
  } else if constexpr (is<T, std::vector>) {
    if (!json.is_array()) refuse(path, "a list", json);
    for (const auto& item : json) {
      const Path inner{.parent = &path, .index = value.size()};
      read(item, value.emplace_back(), inner);
    }
  } else {
    if (!json.is_object()) refuse(path, "an object", json);
    if constexpr (is<T, std::map>) {
      for (const auto& [key, item] : json.items()) {
        read(item, value[key], Path{.parent = &path, .key = key});
      }
    } else {
      FieldReader reader{.object = json, .path = path};
      fields(reader, value);
    }
  }
}

}  // namespace json_detail

template <typename T>
JsonOut as_json(const T& value) {
  return json_detail::write(value);
}

// Unknown fields are ignored, so that a later release may add some.
template <typename T>
T json_as(const JsonIn& json) {
  T value{};
  json_detail::read(json, value, {});
  return value;
}

}  // namespace trainbench::inline sys
