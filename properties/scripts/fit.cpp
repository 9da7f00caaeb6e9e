#include "properties/scripts/fit.hpp"

#include <cmath>

#include <Eigen/Cholesky>

namespace lockstep::script {
namespace {

Eigen::Map<const Eigen::VectorXd> mapped(std::span<const double> vector) {
  return {vector.data(), std::ssize(vector)};
}

}  // namespace

double length(std::span<const double> vector) { return mapped(vector).norm(); }

double distance(std::span<const double> a, std::span<const double> b) {
  return (mapped(a) - mapped(b)).norm();
}

void add_scaled(Vector& sum, double weight, const Vector& part) {
  sum.resize(part.size());
  for (std::size_t i = 0; i < part.size(); ++i) sum[i] += weight * part[i];
}

std::optional<Vector> fit_weights(const Vector& target, const std::vector<Vector>& parts,
                                  double tolerance) {
  std::size_t equations = 0;
  for (std::size_t i = 0; i < target.size(); ++i)
    equations +=
        std::ranges::any_of(parts, [&](const Vector& part) { return part[i] != 0; }) ? 1 : 0;
  if (parts.empty() || equations <= parts.size()) return std::nullopt;

  // The gradients have the precision of floats, so the normal equations in doubles lose nothing.
  const auto count = std::ssize(parts);
  const auto part = [&](Eigen::Index i) { return mapped(parts[static_cast<std::size_t>(i)]); };
  Eigen::MatrixXd products(count, count);
  Eigen::VectorXd projections(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    for (Eigen::Index j = 0; j <= i; ++j) products(i, j) = products(j, i) = part(i).dot(part(j));
    projections(i) = part(i).dot(mapped(target));
  }
  // With this, parts that are equal share their weight instead of making the system singular.
  products.diagonal() *= 1 + 1e-11;
  const Eigen::VectorXd solution = products.ldlt().solve(projections);

  const Vector weights(solution.begin(), solution.end());
  Vector sum;
  for (std::size_t i = 0; i < parts.size(); ++i) add_scaled(sum, weights[i], parts[i]);
  const double scale = length(target);
  const bool fits = std::isfinite(scale) && distance(sum, target) <= tolerance * scale;
  return fits ? std::optional(weights) : std::nullopt;
}

}  // namespace lockstep::script
