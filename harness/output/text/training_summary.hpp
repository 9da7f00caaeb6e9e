#pragma once

#include "harness/results/results_file.hpp"
#include "properties/judges/training_judge.hpp"

namespace lockstep {

/// Gathers the figures of a training run, for people and for the results file.
class TrainingSummary {
 public:
  /// All three must outlive the summary. `losses` are those of the steps before a resumption.
  TrainingSummary(const TrainingRun& run, const BatchPlan& plan, const TrainingJudge& judge,
                  int ranks, std::vector<double> losses);

  void add(const std::vector<StepReport>& reports);
  const std::vector<double>& losses() const { return losses_; }

  /// The model, and how a batch is shared out.
  std::string heading() const;
  /// Distances from one process, then each rank's traffic, memory and time.
  std::string figures() const;
  void add_to(Json& document) const;

 private:
  struct Rank {
    StepReport last;  ///< Without its tensors.
    std::size_t rows = 0;
    std::vector<double> seconds;
    std::vector<double> working_seconds;
  };

  std::size_t micro_batch_rows() const;
  /// A rank that works much longer than the others, which wait for it.
  std::optional<std::size_t> straggler() const;
  /// What each rank would send in a step over a ring, with no padding.
  std::pair<std::string, double> ring_formula() const;

  const TrainingRun& run_;
  const BatchPlan& plan_;
  const TrainingJudge& judge_;
  std::vector<Rank> ranks_;
  std::vector<double> losses_;
};

}  // namespace lockstep
