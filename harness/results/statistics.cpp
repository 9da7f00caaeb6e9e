#include "harness/results/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lockstep {

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values.at(values.size() / 2) + values[(values.size() - 1) / 2]) / 2;
}

double quantile(std::vector<double> values, double share) {
  const auto rank =
      static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(values.size())));
  const auto place = values.begin() + std::max<std::ptrdiff_t>(rank - 1, 0);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

double squared_deviations(const std::vector<double>& values) {
  const double centre = mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - centre) * (value - centre);
  return sum;
}

std::vector<double> logarithms(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

TrimmedMean trimmed_mean(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  const auto cut = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  const std::vector<double> middle(values.begin() + cut, values.end() - cut);
  for (double& value : values) value = std::clamp(value, middle.front(), middle.back());
  const auto kept = static_cast<double>(middle.size());
  return {mean(middle), kept > 1 ? squared_deviations(values) / (kept * (kept - 1)) : 0,
          middle.size()};
}

Interval interval_of_median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const std::size_t n = values.size();
  // Each value is below the true median with probability 1/2. The interval leaves out `outside`
  // values at each end, so it misses the median if no more than that many fall on one side of it.
  const auto tail = [&](std::size_t outside) { return binomial_cdf(outside, n, 0.5); };
  std::size_t outside = 0;
  while (outside + 1 < n / 2 && tail(outside + 1) <= 0.025) ++outside;
  return {values.at(outside), values[n - 1 - outside], std::max(0.0, 1 - 2 * tail(outside))};
}

}  // namespace lockstep
