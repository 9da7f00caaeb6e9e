#pragma once

#include <set>

#include "properties/cases/case.hpp"
#include "simulator/values/report.hpp"

namespace lockstep {

/// What one call of a target costs on simulated GPUs, and what it launches, at rising sizes in one
/// world. Work is in the units of `CaseRunner::Effort::work`.
class SizeLadder {
 public:
  struct Rung {
    std::size_t bytes = 0;
    double work = 0;
    std::set<std::string> kernels{};
    std::uint64_t threads = 0;  ///< In the largest launch.
  };

  static std::set<std::string> kernels_of(const std::vector<sim::LaunchShape>& launches);

  /// Sizes must be added in ascending order.
  void add(std::size_t bytes, double work, const std::vector<sim::LaunchShape>& launches);

  const std::vector<Rung>& rungs() const { return rungs_; }
  /// Estimates the work of one call. It is 0 while there are no rungs.
  double work_for(std::size_t bytes) const;
  /// Returns the largest size whose call takes no more than this work, or else the smallest size.
  std::size_t bytes_for(double work) const;

  /// Lists the first size at which each set of kernels is launched, after the first set.
  std::vector<Rung> kernel_changes() const;
  /// Returns the rung below one of those.
  const Rung& below(const Rung& rung) const;
  /// Returns the first size at which the largest grid has more than two vectors for each thread, so
  /// that a grid-stride loop goes round again. It is 0 if no rung is so large.
  std::size_t bytes_beyond_grid() const;

 private:
  std::vector<Rung> rungs_;
};

}  // namespace lockstep
