#pragma once

#include <optional>
#include <vector>

// Summary statistics. None of these functions accepts an empty sample.
namespace lockstep {

double mean(const std::vector<double>& values);
double geometric_mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// Returns the smallest of the values that at least `share` of them do not exceed.
double quantile(std::vector<double> values, double share);
/// Returns the sum of the squared distances from the mean.
double squared_deviations(const std::vector<double>& values);

struct Interval {
  double low = 0;
  double high = 0;
  double confidence = 0;
};

/// Returns a confidence interval for the median. It comes from order statistics, so it assumes no
/// distribution. With six values or more, its confidence is at least 95%.
Interval interval_of_median(std::vector<double> values);

/// The chance that Student's t exceeds `t`, and its inverse.
double t_tail(double t, double dof);
double t_with_tail(double p_value, double dof);

/// The model seconds = latency + bytes / bandwidth.
struct Fit {
  double latency = 0;
  double bandwidth = 0;
  double worst_error = 0;  ///< The largest relative error of the model at any fitted point.
};

/// Fits the model by least squares. It minimises relative errors, because the largest sizes would
/// dominate absolute ones. Returns nothing unless there are at least three sizes and the time grows
/// with the size.
std::optional<Fit> fit_line(const std::vector<double>& bytes, const std::vector<double>& seconds);

}  // namespace lockstep
