#pragma once

#include <optional>
#include <vector>

// Samples may not be empty.
namespace lockstep {

double mean(const std::vector<double>& values);
double geometric_mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// The least value that so large a share of them does not exceed.
double quantile(std::vector<double> values, double share);
/// The sum of squared distances from the mean.
double squared_deviations(const std::vector<double>& values);

struct Interval {
  double low = 0;
  double high = 0;
  double confidence = 0;
};

/// From order statistics, so it assumes no distribution. It has at least 95% confidence from six
/// values on.
Interval interval_of_median(std::vector<double> values);

/// The chance that Student's t exceeds `t`, and its inverse.
double t_tail(double t, double dof);
double t_with_tail(double p_value, double dof);

/// seconds = latency + bytes / bandwidth
struct Fit {
  double latency = 0;
  double bandwidth = 0;
  double worst_error = 0;  ///< Relative.
};

/// Least squares in the relative error, or the largest sizes would decide all. Empty unless there
/// are three sizes, and time grows with them.
std::optional<Fit> fit_line(const std::vector<double>& bytes, const std::vector<double>& seconds);

}  // namespace lockstep
