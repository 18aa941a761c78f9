#include "runners/system/text/spelling.hpp"

#include <algorithm>
#include <numeric>

#include "runners/system/text/error.hpp"

namespace trainbench::inline sys {
namespace {

// Returns the Levenshtein distance.
std::size_t edit_distance(std::string_view one, std::string_view other) {
  std::vector<std::size_t> row(other.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : one) {
    auto diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto changed = diagonal + (std::tolower(letter) == other[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({changed, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  if (names.empty()) return "there are none";
  const auto nearest =
      std::ranges::min(names, {}, [&](const auto& name) { return edit_distance(typed, name); });
  return fmt::format("did you mean '{}'? The choices are {}", nearest, fmt::join(names, ", "));
}

}  // namespace trainbench::inline sys
