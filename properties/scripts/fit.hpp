#pragma once

#include <optional>
#include <span>
#include <vector>

namespace lockstep::script {

using Vector = std::vector<double>;

double length(std::span<const double> vector);
double distance(std::span<const double> a, std::span<const double> b);
/// Adds `weight` times `part` to `sum`, which may be empty at first.
void add_scaled(Vector& sum, double weight, const Vector& part);

/// Returns the weights with which the parts add up to `target`, if some come within `tolerance` of
/// it, as a share of its length. Returns nothing if the vectors are so short that any target would
/// fit.
std::optional<Vector> fit_weights(const Vector& target, const std::vector<Vector>& parts,
                                  double tolerance);

}  // namespace lockstep::script
