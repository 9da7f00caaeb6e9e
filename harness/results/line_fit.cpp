#include "harness/results/line_fit.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <Eigen/QR>

namespace lockstep {

std::optional<Fit> fit_line(const std::vector<double>& bytes, const std::vector<double>& seconds) {
  const std::set sizes(bytes.begin(), bytes.end());
  if (sizes.size() < 3) return std::nullopt;

  // Dividing each equation by its time makes the errors relative:
  //   slope * bytes / seconds + latency / seconds = 1
  using Equations = Eigen::Matrix<double, Eigen::Dynamic, 3>;
  Equations equations(static_cast<Eigen::Index>(bytes.size()), 3);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto row = static_cast<Eigen::Index>(i);
    equations(row, 0) = bytes[i] / seconds[i];
    equations(row, 1) = 1 / seconds[i];
    equations(row, 2) = 1;
  }
  // The right-hand side is factored as a third column, so the first two rows of R are the
  // triangular system to solve. If the latency comes out negative and is set to 0, the first row
  // alone gives the best slope, with no second factorisation.
  const Eigen::HouseholderQR<Equations> qr(equations);
  const Equations& r = qr.matrixQR();
  const double latency = std::max(r(1, 2) / r(1, 1), 0.0);
  const double slope = (r(0, 2) - r(0, 1) * latency) / r(0, 0);
  // If all the times are equal, rounding still leaves a tiny slope of either sign.
  if (!(slope * *sizes.rbegin() > 1e-12 * latency)) return std::nullopt;

  Fit fit{.latency = latency, .bandwidth = 1 / slope};
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    fit.worst_error =
        std::max(fit.worst_error, std::abs((latency + slope * bytes[i]) / seconds[i] - 1));
  }
  return fit;
}

}  // namespace lockstep
