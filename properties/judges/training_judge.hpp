#pragma once

#include "properties/judges/judge.hpp"
#include "properties/observe/training_run.hpp"
#include "properties/oracle/lossy_bound.hpp"
#include "trainers/job/batch_plan.hpp"
#include "trainers/model/single_process.hpp"
#include "trainers/parallel/buckets.hpp"

namespace lockstep {

/// Holds replicas to one process, a step at a time.
///
/// Two runs that differ by rounding drift apart, at a rate that has no useful bound. So each step
/// is judged from the replicas' own weights: the gradient within a derived bound, and the update
/// to the bit. By induction that covers the run. The drift from a free-running process is measured
/// as well, but not judged.
class TrainingJudge {
 public:
  /// The run must outlive the judge.
  TrainingJudge(const TrainingRun& run, int world, const Contract& contract);

  void step(const std::vector<StepReport>& reports);
  Verdict finish(const Outcome& outcome);
  /// Returns the verdict on the steps so far, for a run that was interrupted.
  Verdict so_far() const;

  /// Whether every step so far has passed.
  bool holds() const { return verdict_.symptoms.empty(); }
  /// The replicas' state after the last step. It has moments only if that step reported them.
  const TrainingState& state() const { return state_; }
  /// Returns the bytes that a rank should send in a step, or nothing if the target makes no claim.
  std::optional<std::uint64_t> claimed_bytes(int rank) const;

  /// The largest absolute differences so far.
  double gradient_error = 0;
  double parameter_error = 0;
  double replica_difference = 0;
  /// The steps in which the gradient's bound was tight enough to refuse a gradient of zero.
  std::size_t bounded_steps = 0;
  ErrorSums gradient_errors;  ///< These are kept only if the gradients are compressed.
  /// The loss of each step so far in one process that trains by itself, with no compression.
  std::vector<double> exact_losses;

 private:
  /// Joins the ranks' pieces into one whole tensor. Where two ranks hold the same element, they
  /// must agree on it.
  std::vector<double> assemble(const std::vector<StepReport>& reports, Pieces StepReport::*pieces,
                               const char* what);
  void judge_start(const std::vector<StepReport>& reports);
  void judge_rows(const std::vector<StepReport>& reports);
  void judge_gradient(const std::vector<StepReport>& reports, const Gradient& wanted,
                      const std::vector<double>& gradient);
  /// Returns the values that each element of the gradient may have.
  std::vector<LossyRange> gradient_ranges(const std::vector<StepReport>& reports,
                                          const Gradient& wanted);
  void judge_loss(const std::vector<StepReport>& reports, const Gradient& wanted);
  /// The number by which the target divides the gradients' sum.
  std::size_t divisor() const;
  double underflow_error() const;
  void judge_update(const std::vector<StepReport>& reports, const Gradient& wanted,
                    const std::vector<double>& gradient);
  void judge_volume(const std::vector<StepReport>& reports);
  std::string name_element(std::size_t element) const;
  /// Only the first symptom is kept, since all later ones may follow from it.
  void report(Cause cause, const std::string& message);

  const TrainingRun& run_;
  const Job& job_;
  int world_;
  Contract contract_;
  Model model_;
  BatchPlan plan_;
  SingleProcess reference_;     ///< It starts each step from the replicas' own weights.
  SingleProcess free_running_;  ///< It trains by itself, to measure the drift.
  TrainingState state_;
  Verdict verdict_;
};

}  // namespace lockstep
