#pragma once

#include "harness/compare/noise.hpp"
#include "harness/results/speed_results.hpp"

namespace lockstep {

struct NamedResults {
  std::string name;
  SpeedResults results;
};

/// Identifies a measurement in a sweep: whether it is in place, and its size in bytes.
using SizeKey = std::pair<bool, std::uint64_t>;

/// The parts of a sweep, or of one training configuration, that a comparison needs.
struct Series {
  std::string target{};
  /// What was timed, without the target. For a sweep, it leaves out the world too.
  std::string work{};
  int ranks = 0;
  std::string description{};
  Status verdict = Status::pass;
  Machine machine{};
  bool imported = false;
  const Sweep* sweep = nullptr;
  std::string file{};
  std::multimap<SizeKey, Reading> readings{};

  std::string name() const { return target + "   " + description; }
};

/// The series point into `results`. With a `reference`, they hold ratios to that target, whose own
/// series are left out unless they are wrong. Throws UsageError if the file has not timed it.
std::vector<Series> series_of(const SpeedResults& results, const std::string& file,
                              const std::string& reference);

/// Returns the difference at every size. Each must have both baselines and candidates.
std::vector<Difference> differences_of(const std::map<SizeKey, Readings>& by_size);

}  // namespace lockstep
