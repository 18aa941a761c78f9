// The fast kernels of a card load rows in pieces of 16 bytes. A product with any other length of
// row gets an older kernel, which loads a value or two at a time.
#include <algorithm>

#include "runners/analysis/kernels/causes.hpp"
#include "runners/analysis/traces/kernel_names.hpp"

namespace trainbench::inline analysis {
namespace {

constexpr double usual_multiple_of_floor = 2;  // An aligned product takes 1.3 to 2 times its floor.
constexpr std::int64_t good_multiple = 64;

bool is_misaligned(const DeviceOperator& row) {
  if (!multiplies(row) || !is_long(row) || mentions(row.kernel, {"simt", "sgemm"})) return false;
  if (!row.floor_seconds)
    return mentions(row.kernel, {"align1", "align2"}) && !mentions(row.kernel, {"align16"});
  return row.odd_width > 0 && row.seconds > usual_multiple_of_floor * *row.floor_seconds;
}

}  // namespace

std::optional<KernelCause> misaligned_matmul(const DeviceOperators& rows,
                                             const DeviceWork& /*device*/) {
  const auto own = those_of(rows, is_misaligned);
  if (own.empty()) return {};
  const auto& worst = *own.front();
  const double seconds = total_of(own, &DeviceOperator::seconds);
  const double gap = total_of(own, &DeviceOperator::gap);
  const bool sized = worst.floor_seconds.has_value();
  const auto padded = (worst.odd_width + good_multiple - 1) / good_multiple * good_multiple;
  const auto number = [](std::int64_t width) { return format_count(static_cast<double>(width)); };
  return KernelCause{
      .finding = {.kind = FindingKind::misaligned_matmul,
                  .message = fmt::format(
                      "{} is not aligned for the tensor cores, so {} products a step take {}{}. "
                      "The slowest is {}, in {}",
                      worst.odd_width > 0 ? "a width of " + number(worst.odd_width) : "a width",
                      format_count(total_of(own, &DeviceOperator::calls)), format_seconds(seconds),
                      sized ? " against a floor of " + format_seconds(seconds - gap) : "",
                      operator_text(worst), worst.kernel),
                  .stake = sized ? Stake::ceiling : Stake::cost,
                  .remedy = fmt::format(
                      "Pad that vocabulary, width or length to a multiple of 8, or better of {}{}.",
                      good_multiple, worst.odd_width > 0 ? ", such as " + number(padded) : "")},
      .seconds = sized ? gap : seconds,
      .rows = own};
}

}  // namespace trainbench::inline analysis
