#pragma once

#include "harness/results/results_file.hpp"
#include "properties/judges/training_judge.hpp"

namespace lockstep {

/// Gathers the figures of a training run, for people and for the results file.
class TrainingSummary {
 public:
  /// `run`, `plan` and `judge` must outlive the summary. If the run was resumed from a checkpoint,
  /// `losses` are those of the steps before it. Unless `is_timed`, no times are shown or stored.
  TrainingSummary(const TrainingRun& run, const BatchPlan& plan, const TrainingJudge& judge,
                  int ranks, std::vector<double> losses, bool is_timed);

  /// Records one step, from each rank's report.
  void add(const std::vector<StepReport>& reports);
  const std::vector<double>& losses() const { return losses_; }
  /// Leaves out what was measured of compressed gradients, as befits a target that was wrong.
  void withhold_quality() { shows_quality_ = false; }

  /// Describes the model, and how a batch is divided among the ranks.
  std::string heading() const;
  /// Formats the differences from single-process training, and each rank's traffic, memory and
  /// time.
  std::string figures() const;
  void add_to(Json& document) const;

 private:
  struct Rank {
    StepReport last;  ///< The report of the latest step, without its tensors.
    std::size_t rows = 0;
    std::vector<double> seconds;
    std::vector<double> working_seconds;
  };

  std::size_t micro_batch_rows() const;
  Qualities quality() const;
  std::string describe_compression() const;
  /// Returns the rank that works much longer than the others and makes them wait, if there is one.
  std::optional<std::size_t> straggler() const;
  /// Returns the formula for the elements that each rank would send in one step over a ring with no
  /// padding, and its value.
  std::pair<std::string, double> ring_formula() const;

  const TrainingRun& run_;
  const BatchPlan& plan_;
  const TrainingJudge& judge_;
  std::vector<Rank> ranks_;
  std::vector<double> losses_;
  bool is_timed_;
  bool shows_quality_ = true;
};

}  // namespace lockstep
