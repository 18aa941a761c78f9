#include "runners/analysis/stats/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

namespace trainbench::inline analysis {
namespace {

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

}  // namespace

double Estimate::margin(double alpha) const {
  if (degrees_of_freedom <= 0) return std::numeric_limits<double>::infinity();
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::students_t_distribution<double, Policy> t(degrees_of_freedom);
  return standard_error * quantile(complement(t, alpha));
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return std::midpoint(values.at((values.size() - 1) / 2), values.at(values.size() / 2));
}

double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

Estimate trimmed_mean(std::vector<double> values, double trim) {
  std::ranges::sort(values);
  const auto count = static_cast<double>(values.size());
  const auto cut = static_cast<std::size_t>(trim * count);
  const auto kept = std::span(values).subspan(cut, values.size() - 2 * cut);
  const double centre = mean(kept);
  const double lowest = kept.front();
  const double highest = kept.back();
  for (double& value : values) value = std::clamp(value, lowest, highest);
  // Yuen's form divides by the number kept. The textbook 1 - 2 * trim assumes that a whole share
  // was cut, which is far from true for 4 or 8 launches.
  const auto left = static_cast<double>(kept.size());
  if (kept.size() < 2) return {.centre = centre};
  return {
      .centre = centre,
      .standard_error = standard_deviation(values) * std::sqrt((count - 1) / (left * (left - 1))),
      .degrees_of_freedom = left - 1};
}

Estimate difference(const Estimate& after, const Estimate& before) {
  Estimate result{.centre = after.centre - before.centre};
  if (after.degrees_of_freedom <= 0 || before.degrees_of_freedom <= 0) return result;
  const double a = after.standard_error * after.standard_error;
  const double b = before.standard_error * before.standard_error;
  result.standard_error = std::sqrt(a + b);
  const double spread = a * a / after.degrees_of_freedom + b * b / before.degrees_of_freedom;
  result.degrees_of_freedom = spread > 0 ? (a + b) * (a + b) / spread
                                         : after.degrees_of_freedom + before.degrees_of_freedom;
  return result;
}

Estimate difference_of_means(const std::vector<double>& after, const std::vector<double>& before) {
  auto result = difference(trimmed_mean(after, 0), trimmed_mean(before, 0));
  if (result.degrees_of_freedom > 0) return result;
  const auto& several = after.size() > 1 ? after : before;
  const auto count = static_cast<double>(several.size());
  result.standard_error = standard_deviation(several) * std::sqrt(1 + 1 / count);
  result.degrees_of_freedom = count - 1;
  return result;
}

bool varies(std::span<const double> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) != values.end();
}

}  // namespace trainbench::inline analysis
