#pragma once

#include <cstddef>

// Probability distributions. An argument that is out of range gives NaN, and nothing throws.
namespace lockstep {

/// Returns the probability that Student's t with `dof` degrees of freedom exceeds `t`.
double t_tail(double t, double dof);
/// The inverse of `t_tail`: returns the t that is exceeded with probability `p_value`.
double t_upper_quantile(double p_value, double dof);

/// Returns the probability of at most `successes` in `trials` trials that each succeed with
/// probability `p`.
double binomial_cdf(std::size_t successes, std::size_t trials, double p);

}  // namespace lockstep
