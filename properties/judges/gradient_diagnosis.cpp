#include "properties/judges/gradient_diagnosis.hpp"

#include <cmath>

#include <fmt/core.h>

namespace lockstep {
namespace {

const Diagnosis unexplained_gradient{Cause::wrong_gradient, ""};

/// The ranks none of whose rows reach the layer of this element.
std::vector<int> ranks_not_using(const Job& job, const std::vector<StepReport>& reports,
                                 std::size_t element) {
  const Model model(job.model);
  const auto device = make_host_device();
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < reports.size(); ++rank) {
    if (!Pass(*device, job, model, reports[rank].rows).uses(model.parameter_at(element).layer)) {
      ranks.push_back(static_cast<int>(rank));
    }
  }
  return ranks;
}

/// Most mistakes give the ranks' own gradients the wrong weights. This finds the weights that fit.
class WeightedSums {
 public:
  WeightedSums(std::vector<std::vector<double>> shares, const Gradient& wanted,
               std::span<const double> got)
      : shares_(std::move(shares)), got_(got) {
    // A mistake is named only if it explains nine tenths of the error.
    for (std::size_t i = 0; i < got.size(); ++i)
      limit_ = std::max(limit_, std::abs(got[i] - wanted.values[i]) / 10);
  }

  double norm(std::size_t rank) const { return norm_of(shares_[rank]); }

  template <class Weight>
  void consider(Cause cause, std::string explanation, Weight weight) {
    std::vector<double> rest(got_.begin(), got_.end());
    for (std::size_t rank = 0; rank < shares_.size(); ++rank) {
      const double factor = weight(rank);
      for (std::size_t i = 0; i < rest.size(); ++i) rest[i] -= factor * shares_[rank][i];
    }
    // Only a much better fit replaces an earlier mistake, so ties go to the likelier mistake.
    if (!std::all_of(rest.begin(), rest.end(),
                     [&](double value) { return std::abs(value) < limit_; }))
      return;
    limit_ = 0;
    for (const double value : rest) limit_ = std::max(limit_, std::abs(value) / 10);
    best = {cause, std::move(explanation)};
  }

  Diagnosis best = unexplained_gradient;

 private:
  std::vector<std::vector<double>> shares_;
  std::span<const double> got_;
  double limit_ = 0;
};

}  // namespace

Diagnosis diagnose_gradient(const TrainingRun& run, bool trainer_under_test, const BatchPlan& plan,
                            SingleProcess& reference, const std::vector<StepReport>& reports,
                            const Gradient& wanted, std::span<const double> got) {
  // The only one of these mistakes that the reference trainer can make is the plain mean, when the
  // job asks for it.
  if (!trainer_under_test && run.settings.weighting != Weighting::plain)
    return unexplained_gradient;
  const Job& job = run.job;
  const Rows batch = plan.batch(reports[0].step);
  const auto terms = static_cast<double>(job.terms(batch));
  const auto world = static_cast<double>(reports.size());
  std::vector<std::vector<double>> shares;
  std::vector<double> own_terms;
  std::vector<int> empty;
  std::vector<std::string> sizes;
  for (const StepReport& report : reports) {
    if (job.terms(report.rows) == 0) empty.push_back(static_cast<int>(shares.size()));
    shares.push_back(reference.gradient(report.rows, mean_scale(terms)).values);
    own_terms.push_back(static_cast<double>(job.terms(report.rows)));
    sizes.push_back(std::to_string(job.terms(report.rows)));
  }
  if (trainer_under_test && !empty.empty() &&
      std::any_of(got.begin(), got.end(), [](double value) { return std::isnan(value); })) {
    return {Cause::empty_rank_nan,
            fmt::format("a mean over the empty shard of {} is 0/0", rank_list(empty))};
  }

  WeightedSums hypotheses(std::move(shares), wanted, got);
  const auto scaled = [&](Cause cause, std::string explanation, double factor) {
    hypotheses.consider(cause, std::move(explanation), [&](std::size_t) { return factor; });
  };
  const auto micro_batches = static_cast<double>(run.settings.accumulate);
  hypotheses.consider(
      Cause::plain_mean,
      fmt::format("that is the plain mean of the ranks' means, but their shards hold {} loss terms",
                  joined(sizes)),
      [&](std::size_t rank) { return terms * mean_scale(own_terms[rank] * world); });
  if (!trainer_under_test) return hypotheses.best;
  scaled(Cause::missing_world_scale,
         fmt::format("it is {} times too large: the 1/W is missing", world), world);
  scaled(
      Cause::missing_accumulation_scale,
      fmt::format("it is {} times too large: the 1/k for accumulation is missing", micro_batches),
      micro_batches);
  scaled(Cause::divided_twice, "it was divided by the number of ranks twice", 1 / world);
  scaled(Cause::short_last_window,
         fmt::format("a short last window of {} was divided as if it had {}",
                     counted(batch.size(), "row"), plan.largest_batch()),
         static_cast<double>(batch.size()) / static_cast<double>(plan.largest_batch()));
  if (job.model.loss == Loss::cross_entropy) {
    scaled(Cause::counted_padding, "padding was counted in the mean",
           terms / static_cast<double>(batch.size() * job.data.positions));
  }
  hypotheses.consider(
      Cause::clipped_before_reduction, "each rank clipped its own gradient before the reduction",
      [&](std::size_t rank) { return clip_scale(job.optimizer, hypotheses.norm(rank)); });
  return hypotheses.best;
}

Diagnosis diagnose_differing_ranks(const Job& job, const std::vector<StepReport>& reports,
                                   std::size_t rank, std::size_t element,
                                   Pieces StepReport::*pieces) {
  if (pieces == &StepReport::starting_weights) {
    return {Cause::no_initial_broadcast, "the broadcast of rank 0's weights is missing or wrong"};
  }
  if (pieces == &StepReport::weights && reports[rank].updates != reports[0].updates) {
    return diagnose_update(job, reports, element, true);
  }
  return {Cause::ranks_differ, ""};
}

Diagnosis diagnose_update(const Job& job, const std::vector<StepReport>& reports,
                          std::size_t element, bool unchanged) {
  if (!unchanged) return {Cause::wrong_update, ""};
  const Model model(job.model);
  const auto parameter =
      static_cast<std::size_t>(&model.parameter_at(element) - model.parameters.data());
  std::uint64_t most = 0;
  for (const StepReport& report : reports) most = std::max(most, report.updates[parameter]);
  std::vector<int> behind;
  for (std::size_t rank = 0; rank < reports.size(); ++rank) {
    if (reports[rank].updates[parameter] < most) behind.push_back(static_cast<int>(rank));
  }
  if (behind.empty()) return {Cause::skipped_update, "the update was skipped"};
  const bool routed = model.layers[model.parameters[parameter].layer].kind == Layer::Kind::branch;
  if (routed && behind == ranks_not_using(job, reports, element)) {
    return {Cause::unsynchronised_unused_parameter,
            rank_list(behind) + " left this parameter unused, and so did not update it"};
  }
  return {Cause::skipped_update, rank_list(behind) + " skipped the update"};
}

}  // namespace lockstep
