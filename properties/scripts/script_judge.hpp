#pragma once

#include <functional>

#include "properties/scripts/one_process.hpp"
#include "properties/scripts/verdict.hpp"

namespace lockstep::script {

struct RanksRun {
  Ranks ranks{};
  /// It is set if the run was ended for making no progress in that time.
  std::optional<double> stalled_seconds{};
};

struct Verdict {
  std::vector<Check> checks{};
  /// Why the run did not get to its end, unless a mistake that was found explains that.
  std::string failure{};
  std::string why_no_gradient{};  ///< It is set if the gradient was not judged in any step.
  std::size_t steps = 0;
  std::optional<Feed> feed{};
  /// The script divides a summed loss by one rank's batch size, which was taken for a mean.
  bool divides_by_batch_size = false;
  std::optional<double> gradient_error{};
  std::optional<std::uint64_t> reduced_elements{};

  bool has_violation() const;
};

/// Judges the ranks, and has the script run as one process as often as that needs.
/// `gradient_scale` is how many times the gradient of one process the ranks' is meant to be.
Verdict judge_script(const RanksRun& run, double gradient_scale,
                     const std::function<Record(const Order&)>& run_one_process);

}  // namespace lockstep::script
