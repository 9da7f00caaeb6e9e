#include "harness/results/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <unsupported/Eigen/SpecialFunctions>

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

Interval interval_of_median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const std::size_t n = values.size();
  // The chance that no more than `outside` of them fall on one side of the true median.
  const auto tail = [&](std::size_t outside) {
    return Eigen::numext::betainc(static_cast<double>(n - outside),
                                  static_cast<double>(outside + 1), 0.5);
  };
  std::size_t outside = 0;
  while (outside + 1 < n / 2 && tail(outside + 1) <= 0.025) ++outside;
  return {values.at(outside), values[n - 1 - outside], std::max(0.0, 1 - 2 * tail(outside))};
}

double t_tail(double t, double dof) {
  const double both = Eigen::numext::betainc(dof / 2, 0.5, dof / (dof + t * t));
  return t > 0 ? both / 2 : 1 - both / 2;
}

double t_with_tail(double p_value, double dof) {
  double low = 1e-3;
  double high = 1e12;
  while (high > low * (1 + 1e-6)) {
    const double middle = std::sqrt(low * high);
    (t_tail(middle, dof) > p_value ? low : high) = middle;
  }
  return high;
}

std::optional<Fit> fit_line(const std::vector<double>& bytes, const std::vector<double>& seconds) {
  if (std::set(bytes.begin(), bytes.end()).size() < 3) return std::nullopt;
  const auto sum = [&](int power_of_bytes, int power_of_seconds) {
    double total = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i)
      total += std::pow(bytes[i], power_of_bytes) / std::pow(seconds[i], power_of_seconds);
    return total;
  };
  double slope = (sum(0, 2) * sum(1, 1) - sum(1, 2) * sum(0, 1)) /
                 (sum(0, 2) * sum(2, 2) - sum(1, 2) * sum(1, 2));
  Fit fit{.latency = (sum(0, 1) - slope * sum(1, 2)) / sum(0, 2)};
  if (fit.latency < 0) {
    fit.latency = 0;
    slope = sum(1, 1) / sum(2, 2);
  }
  if (!(slope > 0)) return std::nullopt;
  fit.bandwidth = 1 / slope;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    fit.worst_error =
        std::max(fit.worst_error, std::abs((fit.latency + slope * bytes[i]) / seconds[i] - 1));
  }
  return fit;
}

}  // namespace lockstep
