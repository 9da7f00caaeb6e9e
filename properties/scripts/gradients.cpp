#include "properties/scripts/gradients.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "properties/scripts/gradient_shape.hpp"

namespace lockstep::script {
namespace {

/// The relative distance that rounding in a type explains. In float32 it is 256 of the type's
/// steps, where right scripts stay within a few. Doubles get the same, since scripts count in
/// floats.
double tolerance_of(const std::string& dtype) {
  if (dtype == "bfloat16") return 4 * 0x1p-7;
  if (dtype == "float16") return 8 * 0x1p-10;
  return 256 * 0x1p-23;
}

/// No ReLU that rounding tips over is expected to move a gradient by this share of its length.
constexpr double largest_accident = 0.2;

struct StepVerdict {
  std::string why_not{};  ///< It is set if the step could not be judged.
  std::optional<Mistake> mistake{};
  bool is_unexplained = false;  ///< The gradients differ, in no shape that could be blamed.
  double error = 0;
  double size = 0;  ///< The length of the gradient of one process, before any clipping.
  double tolerance = 0;
  bool was_clipped = false;
  std::optional<Mistake> warning{};
};

class StepJudge {
 public:
  StepJudge(const StepView& view, const OneProcess& one)
      : view_(view), one_(one), own_(one.record.steps[view.index()]) {
    for (const MicroBatch& pass : own_.micro_batches)
      add_scaled(raw_, 1, view.flatten(pass.local, one.record));
    for (const Parameter& parameter : view.rank(0).parameters) {
      if (parameter.trained) tolerance_ = std::max(tolerance_, tolerance_of(parameter.dtype));
    }
    for (const CollectiveCall& call : calls()) {
      if (view.rank(0).reduces_gradient(call))
        tolerance_ = std::max(tolerance_, tolerance_of(call.dtype));
    }
    // Rounding goes by the size of the parts, which may nearly cancel.
    Vector sum;
    double lengths = 0;
    for (const StepView::Part& part : view.parts()) {
      add_scaled(sum, 1, part.gradient);
      lengths += length(part.gradient);
    }
    if (length(sum) > 0) tolerance_ *= std::max(1.0, lengths / length(sum) / 8);
  }

  StepVerdict judge() const {
    const Vector wanted = view_.flatten(own_.update->gradient, one_.record);
    const std::vector<Vector> updates = view_.updates();
    const std::vector<Vector> unclipped = view_.before_clipping();
    const bool has_clip = own_.clips.size() == 1 && !unclipped.empty() && are_alike(unclipped);
    const Vector wanted_unclipped =
        own_.clips.empty() ? wanted : view_.flatten(own_.clips.back().gradient, one_.record);
    if (const std::string why = why_not_comparable(updates, wanted_unclipped); !why.empty())
      return {why};
    if (!std::isfinite(length(updates[0]))) return not_finite();

    StepVerdict before = has_clip ? compare(unclipped[0], wanted_unclipped, false) : StepVerdict();
    if (before.is_unexplained) return before;
    if (before.mistake) {
      before.mistake->symptom.notes.emplace_back(
          agrees(updates[0], wanted) ? "this is before clipping; at the update the gradients agree"
                                     : "this is before clipping");
      return before;
    }
    StepVerdict after = compare(updates[0], wanted, has_clip);
    after.error = std::max(after.error, before.error);
    after.was_clipped = has_clip;
    after.warning = find_latent_mistake(wanted_unclipped);
    return after;
  }

 private:
  std::span<const CollectiveCall> calls() const {
    const Step& step = view_.step(0);
    return std::span(view_.rank(0).calls)
        .subspan(step.calls_before, step.update->calls_before - step.calls_before);
  }

  bool are_alike(const std::vector<Vector>& gradients) const {
    return std::ranges::none_of(gradients, [&](const Vector& other) {
      return distance(other, gradients[0]) > tolerance_ * length(gradients[0]);
    });
  }

  std::string why_not_comparable(const std::vector<Vector>& updates, const Vector& wanted) const {
    if (!std::isfinite(length(wanted))) return "the gradient of one process is not finite";
    if (length(wanted) == 0 && length(updates[0]) == 0)
      return "the gradient is zero, which any reduction would get right";
    if (length(wanted) == 0) return "the gradient of one process is zero";
    if (length(raw_) == 0) return "the optimizer's tensors get no gradient from the backward pass";
    if (tolerance_ > 0.1) return "the gradient lies within rounding of zero";
    if (!are_alike(updates)) return "the ranks do not update with one gradient";
    // Dividing by the number of micro-batches would look the same.
    Vector divided;
    add_scaled(divided, 1.0 / static_cast<double>(view_.world()), raw_);
    if (one_.order.gradient_scale == 1 && own_.micro_batches.size() != view_.world() &&
        agrees(divided, wanted)) {
      return fmt::format(
          "the script divides its gradient by {} in a world of one too; let it ask for the "
          "world's size",
          view_.world());
    }
    Vector scaled;
    add_scaled(scaled, one_.order.gradient_scale, raw_);
    if (one_.order.feed == Feed::arguments && !agrees(scaled, wanted)) {
      return "the script changes its gradient after the backward pass, perhaps by a count of its "
             "data, "
             "and no DataLoader could give one process the ranks' samples";
    }
    return "";
  }

  /// How far the parameter is beyond what rounding explains. One whose gradient is zero in theory
  /// holds only the rounding of the others, so it is allowed a share of that too.
  double excess(const StepView::Segment& segment, const Vector& got, const Vector& wanted,
                double whole) const {
    return distance(segment.of(got), segment.of(wanted)) /
           (tolerance_ * (8 * length(segment.of(wanted)) + whole / 8));
  }

  bool agrees(const Vector& got, const Vector& wanted) const {
    const double whole = length(wanted);
    return distance(got, wanted) <= tolerance_ * whole &&
           std::ranges::all_of(view_.segments(), [&](const StepView::Segment& segment) {
             return excess(segment, got, wanted, whole) <= 1;
           });
  }

  bool is_compressed() const {
    const Record& rank = view_.rank(0);
    const Step& step = view_.step(0);
    const auto in_backward = [](const CollectiveCall& call) { return call.in_backward; };
    std::uint64_t updated = 0;
    for (const StepView::Segment& segment : view_.segments())
      updated += view_.parameter(segment).trained ? view_.parameter(segment).elements : 0;
    return std::ranges::any_of(calls(), in_backward) &&
           rank.reduced_elements(step.calls_before, step.update->calls_before) < updated;
  }

  std::string likely_reason(double error) const {
    if (is_compressed()) return "the gradients seem to be compressed";
    if (own_.update->random)
      return "random numbers are drawn between the backward pass and the update";
    for (const StepView::Part& part : view_.parts()) {
      const Epoch* epoch = view_.rank(part.rank).find_epoch(part.micro_batch->epoch);
      if (epoch != nullptr && std::ranges::any_of(epoch->draws, &Draw::random_collator))
        return "the collator draws random numbers";
      if (part.micro_batch->random) return "random numbers are drawn in the forward pass";
    }
    return error < largest_accident
               ? "rounding may have tipped a ReLU, or the rows of a batch depend on each other"
               : "the rows of a batch may depend on each other, or the loss on something that "
                 "differs "
                 "by rank and was not replayed";
  }

  StepVerdict compare(const Vector& got, const Vector& wanted, bool agreed_before) const {
    const double whole = length(wanted);
    StepVerdict verdict{
        .error = distance(got, wanted) / whole, .size = length(raw_), .tolerance = tolerance_};
    if (agrees(got, wanted)) return verdict;
    verdict.mistake = explain_disagreement({view_, got, wanted, raw_, verdict.error, tolerance_,
                                            agreed_before, own_.update->random || is_compressed()});
    if (!verdict.mistake) {
      verdict.is_unexplained = true;
      verdict.why_not = fmt::format(
          "in step {} the gradient is {:.2g} away from that of one process, but by neither a scale "
          "nor a weighting: {}",
          view_.index(), verdict.error, likely_reason(verdict.error));
      return verdict;
    }
    const auto& worst = std::ranges::max(view_.segments(), {}, [&](const auto& segment) {
      return excess(segment, got, wanted, whole);
    });
    verdict.mistake->parameter = view_.parameter(worst).name;
    std::vector<std::string>& notes = verdict.mistake->symptom.notes;
    notes.insert(notes.begin(),
                 fmt::format("the gradient is off by {:.3g}% of its length, and most in {}",
                             100 * verdict.error, verdict.mistake->parameter));
    return verdict;
  }

  /// Finds what is probably a mistake, although the ranks agree with one process.
  std::optional<Mistake> find_latent_mistake(const Vector& wanted) const {
    if (const Clip* clip = view_.early_clip(0)) {
      return Mistake{.symptom = {Cause::clipped_before_reduction,
                                 "each rank clips its own gradient before the reduction, which is "
                                 "wrong once a gradient reaches the limit"},
                     .at = clip->at};
    }
    const std::vector<MicroBatch>& passes = own_.micro_batches;
    const auto is_undivided = [&](const MicroBatch& pass) {
      return pass.is_mean && pass.factor == 1 && pass.at == passes[0].at;
    };
    if (passes.size() < 2 || !std::ranges::all_of(passes, is_undivided) || !agrees(raw_, wanted))
      return std::nullopt;
    return Mistake{.symptom = {Cause::missing_accumulation_scale,
                               fmt::format("the mean losses of {0} micro-batches are added up and "
                                           "never divided, so the gradient is {0} times that of "
                                           "one batch of them all",
                                           passes.size())},
                   .at = passes[0].at};
  }

  StepVerdict not_finite() const {
    Mistake mistake{.symptom = {Cause::wrong_gradient,
                                "the gradient is not finite, although that of one process is"}};
    for (const StepView::Part& part : view_.parts()) {
      if (std::isfinite(length(part.gradient))) continue;
      const bool is_empty = part.micro_batch->rows == 0 ||
                            (part.micro_batch->targets == 0 && own_.micro_batches[0].targets > 0);
      mistake.symptom.message += fmt::format(": rank {}'s own gradient spoils it", part.rank);
      if (is_empty) {
        mistake.symptom.cause = Cause::empty_rank_nan;
        mistake.symptom.notes.emplace_back("a mean over no rows or no targets is NaN");
      }
      mistake.at = part.micro_batch->at;
      return {.mistake = mistake};
    }
    return {.mistake = mistake};
  }

  const StepView& view_;
  const OneProcess& one_;
  const Step& own_;
  Vector raw_;
  double tolerance_ = 0;
};

bool has_unequal_shards(const StepView& view) {
  std::map<std::size_t, const MicroBatch*> first;
  for (const StepView::Part& part : view.parts()) {
    const MicroBatch& other = *first.emplace(part.position, part.micro_batch).first->second;
    if (other.rows != part.micro_batch->rows || other.targets != part.micro_batch->targets)
      return true;
  }
  return view.parts().size() != first.size() * view.world();
}

/// Adds up the verdicts of the steps.
class Tally {
 public:
  void add(const Ranks& ranks, const OneProcess& one, std::size_t index) {
    ++steps_;
    if (std::string why = why_unlike(ranks, one, index); !why.empty()) {
      if (why_not_.empty()) why_not_ = std::move(why);
      return;
    }
    const StepView view(ranks, index);
    StepVerdict step = StepJudge(view, one).judge();
    if (!warning_) warning_ = step.warning;
    largest_size_ = std::max(largest_size_, step.size);
    // What is left of the loss of a model that has converged is mostly rounding.
    if (step.is_unexplained && step.error * step.size <= step.tolerance * largest_size_)
      step = {"the gradient has fallen to the size of its rounding"};
    has_large_gap_ = has_large_gap_ || (step.is_unexplained && step.error >= largest_accident);
    if (!step.why_not.empty()) {
      if (why_not_.empty() || (step.is_unexplained && unexplained_ == 0)) why_not_ = step.why_not;
      unexplained_ += step.is_unexplained ? 1 : 0;
      return;
    }
    error_ = std::max(error_.value_or(0), step.error);
    tolerance_ = std::max(tolerance_, step.tolerance);
    if (step.mistake) return blame(*std::move(step.mistake), index);
    ++agreed_;
    clipped_ += step.was_clipped ? 1 : 0;
    unequal_ += has_unequal_shards(view) ? 1 : 0;
  }

  GradientVerdict verdict() {
    GradientVerdict verdict{.error = error_};
    if (mistake_) {
      mistake_->symptom.notes.push_back(
          fmt::format("seen in {} of {}", with_commas(blamed_), counted(steps_, "step")));
      const bool is_weighting =
          info_of(mistake_->symptom.cause).property == Property::shard_weighting;
      verdict.equivalence.skip("the ranks are weighted wrongly");
      verdict.weighting.skip("the gradient is wrong");
      (is_weighting ? verdict.weighting : verdict.equivalence).fail(*mistake_);
      return verdict;
    }
    // A ReLU tips in about one step of a hundred. Many unexplained steps are no accident.
    if (agreed_ == 0 || has_large_gap_ || unexplained_ > std::max<std::size_t>(1, agreed_ / 4)) {
      verdict.equivalence.skip(why_not_);
      verdict.weighting.skip("the gradient was not judged");
      return {verdict.equivalence, verdict.weighting};
    }
    verdict.equivalence.hold(describe_agreement());
    if (warning_) verdict.equivalence.warn(*warning_);
    if (unequal_ > 0) {
      verdict.weighting.hold("in " + counted(unequal_, "step") + " with unequal shards");
    } else {
      verdict.weighting.skip(
          "the ranks had equal numbers of rows, and of targets where a "
          "cross-entropy counted them");
    }
    return verdict;
  }

 private:
  void blame(Mistake mistake, std::size_t index) {
    ++blamed_;
    if (mistake_) return;
    mistake.step = index;
    mistake.symptom.message = fmt::format("step {}: {}", index, mistake.symptom.message);
    mistake_ = std::move(mistake);
  }

  std::string describe_agreement() const {
    std::string text =
        fmt::format("within {:.1e} of one process in {}{}", *error_,
                    agreed_ == steps_ ? counted(steps_, "step")
                                      : fmt::format("{} of {} steps", agreed_, steps_),
                    clipped_ > 0 ? ", before and after clipping" : "");
    if (tolerance_ > 1e-3)
      text += fmt::format("; rounding hides a mistake of less than {:.1g}%", 100 * tolerance_);
    return agreed_ == steps_ ? text : text + "; not in the others: " + why_not_;
  }

  std::size_t steps_ = 0;
  std::size_t agreed_ = 0;
  std::size_t blamed_ = 0;
  std::size_t unexplained_ = 0;
  std::size_t clipped_ = 0;
  std::size_t unequal_ = 0;
  std::string why_not_;
  std::optional<double> error_;
  double tolerance_ = 0;
  double largest_size_ = 0;
  bool has_large_gap_ = false;
  std::optional<Mistake> mistake_;
  std::optional<Mistake> warning_;
};

}  // namespace

GradientVerdict judge_gradients(const Ranks& ranks, const OneProcess& one) {
  Tally tally;
  for (std::size_t index = 0; index < one.order.steps; ++index) tally.add(ranks, one, index);
  return tally.verdict();
}

}  // namespace lockstep::script
