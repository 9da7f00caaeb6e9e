#pragma once

#include <vector>

#include "harness/results/distributions.hpp"
#include "harness/results/line_fit.hpp"

// Summary statistics. None of these functions accepts an empty sample.
namespace lockstep {

double mean(const std::vector<double>& values);
double geometric_mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// Returns the smallest of the values that at least `share` of them do not exceed.
double quantile(std::vector<double> values, double share);
/// Returns the sum of the squared distances from the mean.
double squared_deviations(const std::vector<double>& values);

std::vector<double> logarithms(std::vector<double> values);

/// The mean of what is left after a share of the values is dropped at each end.
struct TrimmedMean {
  double mean = 0;
  double variance = 0;  ///< Yuen's estimate for that mean, or 0 for a single value.
  std::size_t kept = 0;
};

TrimmedMean trimmed_mean(std::vector<double> values, double share = 0.2);

struct Interval {
  double low = 0;
  double high = 0;
  double confidence = 0;
};

/// Returns a confidence interval for the median. It comes from order statistics, so it assumes no
/// distribution. With six values or more, its confidence is at least 95%.
Interval interval_of_median(std::vector<double> values);

}  // namespace lockstep
