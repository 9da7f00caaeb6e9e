#pragma once

#include <optional>
#include <vector>

namespace lockstep {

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
