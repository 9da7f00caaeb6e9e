#include "properties/judges/training_judge.hpp"

#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "collectives/schedules/algorithm.hpp"
#include "properties/cases/training_calls.hpp"
#include "properties/judges/gradient_diagnosis.hpp"
#include "properties/judges/lossy_gradient.hpp"
#include "properties/judges/simulation_judge.hpp"
#include "properties/oracle/number_format.hpp"

namespace lockstep {
namespace {

/// The distance is infinite if just one of them is a NaN, since std::max would drop a NaN.
double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isnan(a - b) ? HUGE_VAL : std::abs(a - b);
}

double largest_distance(std::span<const double> a, std::span<const double> b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) largest = std::max(largest, distance(a[i], b[i]));
  return largest;
}

std::optional<std::size_t> first_difference(std::span<const double> a, std::span<const double> b) {
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (distance(a[i], b[i]) != 0) return i;
  }
  return std::nullopt;
}

Rows sorted(Rows rows) {
  std::sort(rows.begin(), rows.end());
  return rows;
}

}  // namespace

TrainingJudge::TrainingJudge(const TrainingRun& run, int world, const Contract& contract)
    : run_(run),
      job_(run.job),
      world_(world),
      contract_(contract),
      model_(job_.model),
      plan_(job_, run.settings, world),
      reference_(job_, run.start,
                 contract.capabilities.on_gpu ? Arithmetic::portable : Arithmetic::native),
      free_running_(job_, run.start),
      state_{
          .step = run.start.step, .weights = reference_.weights(), .updates = run.start.updates} {}

void TrainingJudge::report(Cause cause, const std::string& message) {
  if (!verdict_.symptoms.empty()) return;
  verdict_.symptoms.push_back({cause, fmt::format("step {}: {}", state_.step, message)});
}

std::string TrainingJudge::name_element(std::size_t element) const {
  const Parameter& parameter = model_.parameter_at(element);
  return fmt::format("{}[{}]", parameter.name, element - parameter.offset);
}

void TrainingJudge::step(const std::vector<StepReport>& reports) {
  verdict_.checked.insert(Property::training_equivalence);
  if (world_ > 1 && !run_.settings.shards_weights())
    verdict_.checked.insert(Property::replica_identity);
  if (state_.step == run_.start.step) judge_start(reports);
  judge_rows(reports);

  const Rows batch = plan_.batch(state_.step);
  reference_.set_weights(state_.weights);
  const Gradient wanted =
      reference_.gradient(batch, mean_scale(static_cast<double>(job_.terms(batch))), true);
  const std::vector<double> gradient = assemble(reports, &StepReport::gradient, "the gradient of");
  gradient_error = std::max(gradient_error, largest_distance(gradient, wanted.values));
  judge_gradient(reports, wanted, gradient);
  judge_loss(reports, wanted);
  judge_update(reports, wanted, gradient);
  judge_volume(reports);

  exact_losses.push_back(free_running_.step(batch));
  parameter_error = largest_distance(state_.weights, free_running_.weights());
  const bool moments = run_.reports_moments(state_.step);
  state_.first_moment.clear();
  state_.second_moment.clear();
  if (moments && has_first_moment(job_.optimizer)) {
    state_.first_moment = assemble(reports, &StepReport::first_moment, "the optimizer state of");
  }
  if (moments && has_second_moment(job_.optimizer)) {
    state_.second_moment = assemble(reports, &StepReport::second_moment, "the optimizer state of");
  }
  state_.updates = reports[0].updates;
  ++state_.step;
}

std::vector<double> TrainingJudge::assemble(const std::vector<StepReport>& reports,
                                            Pieces StepReport::*pieces, const char* what) {
  std::vector<double> whole(model_.count, NAN);
  std::vector<bool> filled(model_.count);
  for (std::size_t rank = 0; rank < reports.size(); ++rank) {
    for (const Piece& piece : reports[rank].*pieces) {
      for (std::size_t i = 0; i < piece.values.size(); ++i) {
        const std::size_t at = piece.offset + i;
        const double value = piece.values[i];
        if (!filled.at(at)) whole[at] = value;
        filled[at] = true;
        if (std::bit_cast<Bits>(whole[at]) == std::bit_cast<Bits>(value) ||
            (std::isnan(whole[at]) && std::isnan(value))) {
          continue;
        }
        replica_difference = std::max(replica_difference, distance(whole[at], value));
        if (!verdict_.symptoms.empty()) continue;
        const Diagnosis why = contract_.trainer_under_test
                                  ? diagnose_differing_ranks(job_, reports, rank, at, pieces)
                                  : Diagnosis{Cause::ranks_differ, ""};
        report(why.cause,
               fmt::format("{} {} is {} on rank 0 and {} on rank {}{}{}", what, name_element(at),
                           format_real(job_.compute_dtype(), whole[at]),
                           format_real(job_.compute_dtype(), value), rank,
                           why.explanation.empty() ? "" : ": ", why.explanation));
        verdict_.symptoms.back().property = Property::replica_identity;
      }
    }
  }
  return whole;
}

void TrainingJudge::judge_start(const std::vector<StepReport>& reports) {
  const auto weights = assemble(reports, &StepReport::starting_weights, "the initial weight");
  if (const auto at = first_difference(weights, state_.weights)) {
    const bool blamed = contract_.trainer_under_test;
    report(blamed ? Cause::no_initial_broadcast : Cause::wrong_initial_weights,
           fmt::format("the ranks start with {} = {}, where rank 0 had {}{}", name_element(*at),
                       weights[*at], state_.weights[*at],
                       blamed ? ": the broadcast of rank 0's weights is missing or wrong" : ""));
  }
}

void TrainingJudge::judge_rows(const std::vector<StepReport>& reports) {
  Rows used;
  for (const StepReport& report : reports)
    used.insert(used.end(), report.rows.begin(), report.rows.end());
  used = sorted(used);
  const Rows batch = sorted(plan_.batch(state_.step));
  if (used == batch) return;

  Diagnosis why{Cause::wrong_rows, ""};
  if (world_ > 1 && reports[0].rows == reports[1].rows) {
    why = {Cause::no_sampler,
           ": every rank took the same rows, so there is no distributed sampler"};
  } else if (used == sorted(plan_.batch(state_.step % plan_.steps_per_epoch()))) {
    why = {Cause::no_new_shuffle,
           ": they are those of the first epoch, so the data was not shuffled anew"};
  }
  Rows missing;
  std::set_difference(batch.begin(), batch.end(), used.begin(), used.end(),
                      std::back_inserter(missing));
  report(why.cause, fmt::format("the ranks used {} for a batch of {}, missing {} and adding {}{}",
                                counted(used.size(), "row"), batch.size(), missing.size(),
                                used.size() + missing.size() - batch.size(), why.explanation));
}

std::size_t TrainingJudge::divisor() const {
  return contract_.capabilities.gradient_hook ? static_cast<std::size_t>(world_) : 1;
}

double TrainingJudge::underflow_error() const {
  const FloatFormat wire(job_.dtype);
  const std::size_t positions = plan_.batch(state_.step).size() * job_.data.positions;
  const std::size_t parts = run_.settings.accumulate * static_cast<std::size_t>(world_);
  // What a hook's mean loses is multiplied with it, when the trainer turns it into a sum.
  return static_cast<double>(positions) * FloatFormat(job_.compute_dtype()).smallest() +
         2 * static_cast<double>(parts * divisor()) *
             (contract_.capabilities.allowed_error.exact_arithmetic ? wire.smallest()
                                                                    : wire.smallest_normal());
}

std::vector<LossyRange> TrainingJudge::gradient_ranges(const std::vector<StepReport>& reports,
                                                       const Gradient& wanted) {
  // A rank with no loss terms adds zeros, which round nothing.
  const auto contributors = static_cast<std::size_t>(
      std::count_if(reports.begin(), reports.end(),
                    [&](const StepReport& report) { return job_.terms(report.rows) > 0; }));

  // The replicas and the single process add the very same terms, only in different orders. A term
  // goes through at most one addition for each other term, micro-batch and rank.
  const FloatFormat compute(job_.compute_dtype());
  const FloatFormat wire(job_.dtype);
  const Rows batch = plan_.batch(state_.step);
  const std::size_t parts = run_.settings.accumulate * static_cast<std::size_t>(world_);
  const double relative = 2 * compute.growth(batch.size() * job_.data.positions + parts + 2) +
                          (job_.dtype == compute.dtype ? 0 : wire.growth(contributors)) +
                          // A mean rounds 1 / W and the product with it, and its sum rounds again.
                          (divisor() > 1 ? wire.growth(3) : 0);
  const double absolute = underflow_error();
  std::vector<double> slack(model_.count);
  for (std::size_t i = 0; i < slack.size(); ++i)
    slack[i] = relative * wanted.magnitudes[i] + absolute;

  std::vector<LossyRange> ranges(model_.count);
  if (run_.compresses_gradients()) {
    const double scale = mean_scale(static_cast<double>(job_.terms(batch)));
    ranges = compressed_gradient_ranges(run_, reference_, reports, scale, slack, divisor());
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    LossyRange& range = ranges[i];
    const double ideal = wanted.values[i];
    range = {.ideal = ideal,
             .low = ideal + (range.low - range.ideal) - slack[i],
             .high = ideal + (range.high - range.ideal) + slack[i],
             .may_overflow =
                 range.may_overflow || !(wanted.magnitudes[i] * (1 + relative) <= wire.largest())};
  }
  return ranges;
}

void TrainingJudge::judge_gradient(const std::vector<StepReport>& reports, const Gradient& wanted,
                                   const std::vector<double>& gradient) {
  const bool unequal = std::any_of(reports.begin(), reports.end(), [&](const StepReport& report) {
    return job_.terms(report.rows) != job_.terms(reports[0].rows);
  });
  const std::vector<LossyRange> ranges = gradient_ranges(reports, wanted);
  // Measuring in units of the norm gives the later steps, whose gradients are small, equal weight.
  const double norm = norm_of(wanted.values);
  double worst = 0;
  std::size_t at = 0;
  bool bounded = false;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const double ideal = ranges[i].ideal;
    const double low = ranges[i].low;
    const double high = ranges[i].high;
    // A job that overflows by itself says nothing about the ranks.
    if (ranges[i].may_overflow) continue;
    bounded = bounded || low > 0 || high < 0;
    if (run_.compresses_gradients() && norm > 0)
      gradient_errors.add(gradient[i], ideal, low, high, 1 / norm);
    const double error = distance(gradient[i], ideal);
    if (!(gradient[i] >= low && gradient[i] <= high) && error > worst) {
      worst = error;
      at = i;
    }
  }
  bounded_steps += bounded ? 1 : 0;
  std::set<Property>& judged = bounded ? verdict_.checked : verdict_.unchecked;
  judged.insert(Property::gradient_equivalence);
  if (unequal) judged.insert(Property::shard_weighting);
  if (worst > 0 && verdict_.symptoms.empty()) {
    const Diagnosis why = diagnose_gradient(run_, contract_.trainer_under_test, plan_, reference_,
                                            reports, wanted, gradient);
    report(why.cause,
           fmt::format(
               "the gradient is off by {:.3g} at {}: got {:.6g}, where one process has {:.6g}{}{}",
               worst, name_element(at), gradient[at], wanted.values[at],
               why.explanation.empty() ? "" : ": ", why.explanation));
  }
}

void TrainingJudge::judge_loss(const std::vector<StepReport>& reports, const Gradient& wanted) {
  const FloatFormat compute(job_.compute_dtype());
  const std::size_t positions = plan_.batch(state_.step).size() * job_.data.positions;
  const std::size_t parts = run_.settings.accumulate * static_cast<std::size_t>(world_);
  const double absolute = underflow_error();
  // No term of the loss is negative, so nothing cancels and its bound is relative to the loss.
  const double loss_bound =
      2 * compute.growth(positions * job_.model.widths.back() + parts + 2) * wanted.loss;
  for (const StepReport& theirs : reports) {
    if (wanted.loss <= compute.largest() &&
        distance(theirs.loss, wanted.loss) > loss_bound + absolute) {
      report(Cause::wrong_loss,
             fmt::format("the loss is {}, where one process has {}", theirs.loss, wanted.loss));
    }
  }
}

void TrainingJudge::judge_update(const std::vector<StepReport>& reports, const Gradient& wanted,
                                 const std::vector<double>& gradient) {
  // Squares are added in doubles, and only each rank's total is rounded to the job's type.
  const FloatFormat compute(job_.compute_dtype());
  const double norm = norm_of(gradient);
  const double bound = norm * (FloatFormat(DType::f64).growth(2 * model_.count + 4) +
                               compute.growth(static_cast<std::size_t>(world_))) +
                       std::sqrt(2 * world_ * compute.smallest_normal());
  for (std::size_t rank = 0; job_.optimizer.clip_norm > 0 && rank < reports.size(); ++rank) {
    if (!(norm * norm * 2 < compute.largest()) || distance(reports[rank].norm, norm) <= bound)
      continue;
    double own = 0;
    for (const Piece& piece : reports[rank].gradient) own = std::hypot(own, norm_of(piece.values));
    const bool shard = contract_.trainer_under_test && distance(reports[rank].norm, own) <= bound;
    report(
        shard ? Cause::clipped_by_shard_norm : Cause::wrong_norm,
        fmt::format("rank {} clips by a norm of {:.6g}, but the gradient's is {:.6g}{}", rank,
                    reports[rank].norm, norm, shard ? ": it uses the norm of its own shard" : ""));
  }

  reference_.update(gradient, wanted.used, reports[0].norm);
  const std::vector<double> expected = reference_.weights();
  std::vector<double> weights = assemble(reports, &StepReport::weights, "the updated weight");
  if (const auto at = first_difference(weights, expected); at && verdict_.symptoms.empty()) {
    const bool skipped = contract_.trainer_under_test && weights[*at] == state_.weights[*at];
    const Diagnosis why = diagnose_update(job_, reports, *at, skipped);
    report(why.cause, fmt::format("{} becomes {}, but that gradient gives {}{}{}",
                                  name_element(*at), format_real(compute.dtype, weights[*at]),
                                  format_real(compute.dtype, expected[*at]),
                                  why.explanation.empty() ? "" : ": ", why.explanation));
  }
  state_.weights = std::move(weights);
}

std::optional<std::uint64_t> TrainingJudge::claimed_bytes(int rank) const {
  if (contract_.capabilities.algorithm.empty()) return std::nullopt;
  const Algorithm algorithm = find_algorithm(contract_.capabilities.algorithm);
  std::uint64_t bytes = 0;
  for (const Call& call : payload_calls(job_, run_.settings, world_)) {
    bytes += algorithm.claim({call.collective, world_, call.count, 0, true}, rank).elements *
             size_of(call.type.dtype);
  }
  return bytes;
}

void TrainingJudge::judge_volume(const std::vector<StepReport>& reports) {
  const std::size_t needed = payload_calls(job_, run_.settings, world_).size();
  for (int rank = 0; rank < world_; ++rank) {
    const Volume& volume = reports[static_cast<std::size_t>(rank)].payload;
    if (volume.collectives != needed) {
      const bool each = volume.collectives == needed * run_.settings.accumulate;
      report(each ? Cause::synchronised_every_micro_batch : Cause::not_as_claimed,
             fmt::format("rank {} ran {}, where the step needs {}{}", rank,
                         counted(volume.collectives, "collective"), needed,
                         each ? ": it synchronises after every micro-batch" : ""));
    }
    const auto claimed = claimed_bytes(rank);
    (claimed && volume.sent_bytes ? verdict_.checked : verdict_.unchecked)
        .insert(Property::traffic);
    if (claimed && volume.sent_bytes && *claimed != *volume.sent_bytes) {
      report(Cause::not_as_claimed,
             fmt::format("rank {} sent {}, but the formula gives {}", rank,
                         counted(*volume.sent_bytes, "byte"), with_commas(*claimed)));
    }
  }
}

Verdict TrainingJudge::so_far() const {
  Verdict verdict = verdict_;
  // After a first symptom no more are reported, so the other properties have not been judged.
  if (!holds()) verdict.unchecked.merge(std::exchange(verdict.checked, {}));
  return verdict;
}

Verdict TrainingJudge::finish(const Outcome& outcome) {
  const Verdict ending = judge_ending(outcome);
  if (ending.symptoms.empty() && !ending.declined.empty()) {
    if (holds()) return {.unsupported = true};
  } else if (ending.symptoms.empty() && state_.step != plan_.steps()) {
    report(Cause::ended_early, "the ranks ended before the job did");
  }
  Verdict verdict = so_far();
  if (!ending.symptoms.empty()) verdict.unchecked.merge(std::exchange(verdict.checked, {}));
  verdict.checked.insert(ending.checked.begin(), ending.checked.end());
  verdict.unchecked.insert(Property::gradient_equivalence);
  for (const Property property : verdict.checked) verdict.unchecked.erase(property);
  for (Symptom symptom : ending.symptoms) {
    symptom.message = fmt::format("step {}: {}", state_.step, symptom.message);
    verdict.symptoms.push_back(std::move(symptom));
  }
  judge_simulation(outcome, sim::Assumption::none, verdict);
  return verdict;
}

}  // namespace lockstep
