#include "harness/results/distributions.hpp"

// Boost.Math is slow to compile, so no other file includes it.
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace lockstep {
namespace {

namespace policies = boost::math::policies;

/// Times come from users' files, so an extreme one must give NaN or infinity and not an exception.
/// Computing in double instead of long double is precise enough, and quicker.
using QuietDoubles = policies::policy<
    policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
    policies::pole_error<policies::ignore_error>, policies::overflow_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>,
    policies::rounding_error<policies::ignore_error>>;

using StudentsT = boost::math::students_t_distribution<double, QuietDoubles>;
using Binomial = boost::math::binomial_distribution<double, QuietDoubles>;

}  // namespace

double t_tail(double t, double dof) { return cdf(complement(StudentsT(dof), t)); }

double t_upper_quantile(double p_value, double dof) {
  return boost::math::quantile(complement(StudentsT(dof), p_value));
}

double binomial_cdf(std::size_t successes, std::size_t trials, double p) {
  return cdf(Binomial(static_cast<double>(trials), p), static_cast<double>(successes));
}

}  // namespace lockstep
