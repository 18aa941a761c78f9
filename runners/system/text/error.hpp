#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace trainbench::inline sys {

enum class Exit { passed = 0, failed = 1, bad_input = 2, could_not_judge = 3 };

// Bad usage or unreadable input: exit status 2. The message gives the rule, the value and a remedy.
class InputError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace trainbench::inline sys
