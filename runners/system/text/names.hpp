// Enumerations that have a name for each value, in JSON and in messages alike.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <fmt/format.h>

namespace trainbench::inline sys {

template <typename Enum>
concept Named = requires(Enum value) { names_of(value); };

template <Named Enum>
constexpr std::string_view enum_name(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

}  // namespace trainbench::inline sys

template <trainbench::Named Enum>
struct fmt::formatter<Enum> : fmt::formatter<std::string_view> {
  auto format(Enum value, auto& context) const {
    return fmt::formatter<std::string_view>::format(trainbench::enum_name(value), context);
  }
};
