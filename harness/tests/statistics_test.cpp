#include "harness/results/statistics.hpp"

#include <cmath>
#include <numbers>

#include <gtest/gtest.h>

namespace lockstep {
namespace {

TEST(Distributions, StudentsTWithOneDegreeOfFreedomIsCauchy) {
  for (const double p : {0.25, 0.01, 1e-8}) {
    const double t = 1 / std::tan(std::numbers::pi * p);
    EXPECT_NEAR(t_upper_quantile(p, 1) / t, 1, 1e-9);
    EXPECT_NEAR(t_tail(t, 1) / p, 1, 1e-9);
  }
}

TEST(Distributions, DegreesOfFreedomMayBeFractional) {
  for (const double dof : {1.5, 3.6, 41.25, 1e6})
    EXPECT_NEAR(t_tail(t_upper_quantile(1e-4, dof), dof), 1e-4, 1e-12) << dof;
}

TEST(Distributions, ExtremeArgumentsDoNotThrow) {
  EXPECT_EQ(t_tail(HUGE_VAL, 3), 0);
  EXPECT_EQ(t_tail(-1e300, 3), 1);
  EXPECT_TRUE(std::isnan(t_tail(NAN, 3)));
  EXPECT_TRUE(std::isnan(t_upper_quantile(0.01, 0)));
}

/// A table's heading rounds the confidence down, so an error in the last bit would show as "74%".
TEST(Distributions, TheConfidenceOfAFewValuesIsExact) {
  EXPECT_EQ(interval_of_median({1}).confidence, 0);
  EXPECT_EQ(interval_of_median({1, 2}).confidence, 0.5);
  EXPECT_EQ(interval_of_median({1, 2, 3}).confidence, 0.75);
}

TEST(LineFit, ANegativeLatencyBecomesZeroAndTheSlopeIsFittedAgain) {
  const auto fit = fit_line({1, 2, 4}, {1, 4, 16});
  ASSERT_TRUE(fit);
  EXPECT_EQ(fit->latency, 0);
  EXPECT_NEAR(fit->bandwidth, (1 + 1 / 4.0 + 1 / 16.0) / (1 + 1 / 2.0 + 1 / 4.0), 1e-12);
}

TEST(LineFit, EqualTimesGiveNoBandwidth) {
  for (int hundredths = 1; hundredths < 500; ++hundredths) {
    const double time = hundredths * 1e-8;
    EXPECT_FALSE(fit_line({4, 8, 16, 32}, {time, time, time, time})) << time;
  }
}

}  // namespace
}  // namespace lockstep
