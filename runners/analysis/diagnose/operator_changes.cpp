#include "runners/analysis/diagnose/operator_changes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "runners/analysis/diagnose/breakdown.hpp"
#include "runners/analysis/kernels/causes.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr std::size_t changes_listed = 4;

// Returns the one size that differs, wherever it appears. It is empty if the shapes are equal.
std::optional<std::string> change_of_size(const DeviceOperator& was, const DeviceOperator& now) {
  if (!std::ranges::equal(was.shapes, now.shapes, {}, &Shape::size, &Shape::size))
    return std::nullopt;
  std::set<std::pair<std::int64_t, std::int64_t>> changes;
  for (std::size_t i = 0; i < now.shapes.size(); ++i) {
    for (std::size_t axis = 0; axis < now.shapes[i].size(); ++axis) {
      if (was.shapes[i][axis] != now.shapes[i][axis])
        changes.emplace(was.shapes[i][axis], now.shapes[i][axis]);
    }
  }
  if (changes.size() > 1) return std::nullopt;
  if (changes.empty()) return "";
  return fmt::format("a size of {} is now {}",
                     format_count(static_cast<double>(changes.begin()->first)),
                     format_count(static_cast<double>(changes.begin()->second)));
}

// A match of a lower rank is the likelier one.
std::optional<std::pair<int, std::string>> difference_of(const DeviceOperator& was,
                                                         const DeviceOperator& now) {
  if (was.name != now.name || was.phase != now.phase) return std::nullopt;
  const auto size = change_of_size(was, now);
  if (!size) return std::pair(4, "the shapes of " + now.name + " have changed");
  if (!size->empty()) return std::pair(3, *size);
  if (was.type != now.type) return std::pair(2, fmt::format("{} is now {}", was.type, now.type));
  if (was.layout != now.layout)
    return std::pair(1, fmt::format("the memory format is now {}", now.layout));
  return std::pair(0, "");
}

struct Change {
  DeviceOperators before;
  DeviceOperators after;

  [[nodiscard]] double growth() const {
    return total_of(after, &DeviceOperator::seconds) - total_of(before, &DeviceOperator::seconds);
  }
};

std::string text_of(const std::string& what, const Change& change) {
  const auto times = time_change(total_of(change.before, &DeviceOperator::seconds),
                                 total_of(change.after, &DeviceOperator::seconds));
  const auto& rows = change.after.empty() ? change.before : change.after;
  const auto& main = **std::ranges::max_element(rows, {}, &DeviceOperator::seconds);
  const bool other_kernel =
      !change.before.empty() && !change.after.empty() && main.kernel != main.name &&
      std::ranges::count(change.before, main.kernel, &DeviceOperator::kernel) == 0;
  return fmt::format("{}: {}, led by {}{}", what, times, operator_text(main),
                     other_kernel ? fmt::format(", which now runs {:.80}", main.kernel) : "");
}

}  // namespace

std::vector<std::string> operator_changes(const DeviceWork& before, const DeviceWork& after,
                                          double least) {
  if (before.operators.empty() || after.operators.empty()) return {};
  DeviceOperators gone;
  DeviceOperators added;
  for (const auto& row : before.operators) gone.push_back(&row);
  for (const auto& row : after.operators) added.push_back(&row);
  std::map<std::string, Change> changes;
  for (int rank = 0; rank <= 4; ++rank) {
    std::erase_if(added, [&](const DeviceOperator* now) {
      const auto was = std::ranges::find_if(gone, [&](const DeviceOperator* one) {
        const auto difference = difference_of(*one, *now);
        return difference && difference->first == rank;
      });
      if (was == gone.end()) return false;
      auto what = difference_of(**was, *now).value().second;
      if (what.empty())
        what = now->name + ((*was)->calls == now->calls ? " has the same inputs"
                                                        : " has another number of calls");
      if (rank == 3 && multiplies(*now))
        what += now->odd_width > 0 && (*was)->odd_width == 0 ? ", so its products are misaligned"
                                                             : ", in its products";
      changes[what].before.push_back(*was);
      changes[what].after.push_back(now);
      gone.erase(was);
      return true;
    });
  }
  changes["other operators run"] = {gone, added};
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [what, change] : changes) {
    if (std::abs(change.growth()) > least)
      ranked.emplace(std::abs(change.growth()), text_of(what, change));
  }
  std::vector<std::string> lines;
  std::ranges::copy(ranked | std::views::values | std::views::take(changes_listed),
                    std::back_inserter(lines));
  return lines;
}

}  // namespace trainbench::inline analysis
