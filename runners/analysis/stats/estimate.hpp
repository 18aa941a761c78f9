// Point estimates and confidence intervals.
//
// Timing noise multiplies and has a long slow tail, so callers pass logarithms. Samples from one
// process are not independent, so every value here stands for one whole launch.
#pragma once

#include <span>
#include <vector>

namespace trainbench::inline analysis {

// A centre whose error follows Student's t. With one value there is no error estimate: the
// degrees of freedom are 0 and every margin is infinite.
struct Estimate {
  double centre = 0;
  double standard_error = 0;
  double degrees_of_freedom = 0;

  // The true value lies beyond centre + margin, or centre - margin, with probability alpha each.
  [[nodiscard]] double margin(double alpha) const;
};

double median(std::vector<double> values);
double standard_deviation(std::span<const double> values);

// Returns the mean after dropping a share of the values at each end, with the winsorised standard
// error of Tukey and McLaughlin. One wild launch neither moves the centre nor widens the interval.
Estimate trimmed_mean(std::vector<double> values, double trim = 0.2);

// Returns after - before for independent estimates, with Welch's degrees of freedom.
Estimate difference(const Estimate& after, const Estimate& before);

// Does the same for the means of two samples. A lone value is assumed to vary as the other sample.
Estimate difference_of_means(const std::vector<double>& after, const std::vector<double>& before);

bool varies(std::span<const double> values);

}  // namespace trainbench::inline analysis
