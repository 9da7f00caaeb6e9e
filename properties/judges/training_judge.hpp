#pragma once

#include "properties/judges/judge.hpp"
#include "properties/observe/training_run.hpp"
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
  /// Of the steps that were reported, for a run that was cut short from outside.
  Verdict so_far() const;

  /// No step so far has broken a property.
  bool holds() const { return verdict_.symptoms.empty(); }
  /// The replicas' state after the last step. It has moments only if that step reported them.
  const TrainingState& state() const { return state_; }
  /// What a rank should send in a step, in bytes; empty if the target makes no claim.
  std::optional<std::uint64_t> claimed_bytes(int rank) const;

  /// The largest absolute differences so far.
  double gradient_error = 0;
  double parameter_error = 0;
  double replica_difference = 0;
  /// The steps in which the gradient's bound was tight enough to refuse a gradient of zero.
  std::size_t bounded_steps = 0;

 private:
  /// Lays the ranks' pieces over each other, and reports where they differ.
  std::vector<double> assemble(const std::vector<StepReport>& reports, Pieces StepReport::*pieces,
                               const char* what);
  void judge_start(const std::vector<StepReport>& reports);
  void judge_rows(const std::vector<StepReport>& reports);
  void judge_gradient(const std::vector<StepReport>& reports, const Gradient& wanted,
                      const std::vector<double>& gradient);
  void judge_update(const std::vector<StepReport>& reports, const Gradient& wanted,
                    const std::vector<double>& gradient);
  void judge_volume(const std::vector<StepReport>& reports);
  std::string name_element(std::size_t element) const;
  /// The reference trainer makes none of the classic mistakes. What looks like one is then the work
  /// of the target, and naming it would be false.
  bool trainer_is_suspect() const { return !run_.mistake.empty(); }
  /// Only the first counts: all that follows it is its consequence.
  void report(Property property, std::string cause, const std::string& message);

  const TrainingRun& run_;
  const Job& job_;
  int world_;
  Contract contract_;
  Model model_;
  BatchPlan plan_;
  SingleProcess follower_;  ///< Takes the replicas' own gradients.
  SingleProcess free_;      ///< Goes its own way.
  TrainingState state_;
  Verdict verdict_;
};

}  // namespace lockstep
