// Enumerations that have a name for each value, in JSON and in messages alike.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace trainbench::inline sys {

// Lets fmt print every enumeration that has a names_of().
template <typename Enum>
  requires requires(Enum value) { names_of(value); }
constexpr std::string_view format_as(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

}  // namespace trainbench::inline sys
