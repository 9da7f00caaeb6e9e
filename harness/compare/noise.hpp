#pragma once

#include <map>
#include <vector>

#include "harness/compare/change.hpp"
#include "harness/results/machine_probe.hpp"

// Compares runs that were made at different times, with a random-effects model of the logarithm of
// each run's time:
//
//     log time = the code's own + the machine's state + the run's effect + sampling error
//
// A run is the unit, so a new run is held to a prediction interval from the baselines. The scatter
// among them gives the variance of the last two terms, moderated by that of neighbouring sizes. The
// machine's state is no random draw, but the probes bound it, and that bound widens the interval.
namespace lockstep {

/// One run's time at one size.
struct Reading {
  /// What is compared: the time in seconds, or its ratio to a reference.
  double value = 0;
  std::vector<double> samples{};  ///< The same for each repetition, if the run recorded them.
  /// The machine's speed at each repetition, if it was probed.
  std::vector<MachineProbe> probes{};
  double rounding = 0;     ///< The largest relative error that a log's rounding may have caused.
  double seconds = value;  ///< The time that the run reports.
};

/// The times of all runs at one size. The candidates are the new runs.
struct Readings {
  std::vector<Reading> baselines{};
  std::vector<Reading> candidates{};
};

/// How the new runs differ from the baselines at one size, in logarithms.
struct Difference {
  ComparedSize size{};  ///< It is not yet decided.
  double change = 0;
  double variance = 0;
  double dof = 0;
  /// How much of a slowdown the machine alone may have caused, and how much it may have hidden.
  double machine_slower = 0;
  double machine_faster = 0;
};

/// Returns the difference at each size of `curve`, whose sizes must ascend.
std::vector<Difference> differences_along(const std::vector<Readings>& curve);

/// Returns the difference in the geometric mean over a sweep. Each run is given as its readings at
/// the same sizes, and `sizes` has the differences at those.
Difference difference_of_whole(const std::vector<std::vector<Reading>>& baselines,
                               const std::vector<std::vector<Reading>>& candidates,
                               const std::vector<Difference>& sizes);

/// Decides differences by one-sided t tests, each with this chance of a false alarm.
class DifferenceTest {
 public:
  DifferenceTest(double level, const ComparisonRules& rules) : level_(level), rules_(rules) {}

  ComparedSize decide(const Difference& difference);

 private:
  double level_;
  const ComparisonRules& rules_;
  /// The critical values for an alarm and for a miss, by degrees of freedom.
  std::map<double, std::pair<double, double>> critical_;
};

}  // namespace lockstep
