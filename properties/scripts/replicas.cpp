#include "properties/scripts/replicas.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "properties/scripts/step_view.hpp"

namespace lockstep::script {
namespace {

/// A rank's weights at one backward pass.
struct Snapshot {
  const Digests* weights;
  std::size_t step;
  bool begins_step;
};

/// Ranks may accumulate unevenly, skip an update or run out of data, so their steps need not line
/// up. A moment is therefore known by the collectives before it, and its place after the last one.
using Moments = std::map<std::pair<std::size_t, std::size_t>, std::vector<Snapshot>>;

Moments moments_of(const Ranks& ranks) {
  Moments moments;
  for (const Record& rank : ranks) {
    std::map<std::size_t, std::size_t> places;
    const auto add = [&](std::size_t calls, std::size_t step, bool begins) {
      const std::size_t before = world_calls(rank, calls, ranks.size());
      moments[{before, places[before]++}].push_back({&rank.steps[step].weights, step, begins});
    };
    for (std::size_t index = 0; index < rank.steps.size(); ++index) {
      const Step& step = rank.steps[index];
      add(step.calls_before, index, true);
      for (std::size_t i = 1; i < step.micro_batches.size(); ++i)
        add(step.micro_batches[i].calls_before, index, false);
    }
  }
  std::erase_if(moments, [&](const auto& moment) {
    return moment.second.size() < ranks.size() ||
           std::ranges::none_of(moment.second, &Snapshot::begins_step);
  });
  return moments;
}

/// A rank's copy of a parameter or a shard. `original` is the first rank that holds the same one.
struct Copy {
  std::size_t parameter;
  std::size_t rank;
  std::size_t original;
};

bool gets_gradient(const Record& rank, std::size_t parameter) {
  return std::ranges::any_of(rank.steps, [&](const Step& step) {
    return std::ranges::any_of(step.micro_batches, [&](const MicroBatch& pass) {
      return parameter < pass.local.size() && !pass.local[parameter].empty();
    });
  });
}

std::vector<Copy> copies_in(const Ranks& ranks) {
  std::vector<Copy> copies;
  for (std::size_t i = 0; i < ranks[0].parameters.size(); ++i) {
    // An optimizer may keep a shard of the weights of its own, which is no replica.
    if (!ranks[0].parameters[i].in_module && !gets_gradient(ranks[0], i)) continue;
    std::map<std::string, std::size_t> holders;
    for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
      const auto [first, is_new] = holders.emplace(ranks[rank].parameters[i].shard, rank);
      if (!is_new) copies.push_back({i, rank, first->second});
    }
  }
  return copies;
}

std::vector<Copy> differing(std::vector<Copy> copies, const std::vector<const Digests*>& weights) {
  std::erase_if(copies, [&](const Copy& copy) {
    return (*weights[copy.rank])[copy.parameter] == (*weights[copy.original])[copy.parameter];
  });
  return copies;
}

struct Explanation {
  Cause cause = Cause::ranks_differ;
  std::string text{};
  Lines at{};
  std::optional<std::size_t> parameter{};  ///< The one in which the difference began.
};

Explanation explain_no_reduction(const StepView& view) {
  const Step& step = view.step(0);
  const Lines at = step.micro_batches.empty() ? Lines() : step.micro_batches.back().at;
  if (!view.rank(0).has_ddp) {
    return {Cause::gradient_not_reduced,
            "no gradient was reduced in this step; wrap the model in DistributedDataParallel, or "
            "all-reduce each gradient before the update",
            step.update->at};
  }
  if (std::ranges::none_of(step.micro_batches, &MicroBatch::through_ddp)) {
    return {Cause::unwrapped_model,
            "the forward pass went round DistributedDataParallel, so no gradient was reduced; "
            "call the wrapper, and not the module in it",
            at};
  }
  return {Cause::gradient_not_reduced, "DistributedDataParallel reduced no gradient in this step",
          at};
}

/// `updates` are the ranks' gradients, which differ in that segment.
Explanation explain_gradients(const StepView& view, const std::vector<Vector>& updates,
                              const Copy& copy, const StepView::Segment& segment) {
  for (std::size_t rank = 0; rank < view.world(); ++rank) {
    const std::vector<MicroBatch>& passes = view.step(rank).micro_batches;
    if (passes.empty() || !passes.back().through_ddp || passes.back().synchronised) continue;
    return {Cause::ended_under_no_sync,
            fmt::format("the last of {} before the update ran under no_sync, so its gradient was "
                        "never reduced",
                        passes.size() == 1 ? "the micro-batches"
                                           : fmt::format("the {} micro-batches", passes.size())),
            passes.back().at};
  }
  const Step& step = view.step(0);
  const Update& update = *step.update;
  const auto calls = std::span(view.rank(0).calls)
                         .subspan(step.calls_before, update.calls_before - step.calls_before);
  const auto may_reduce = [](const CollectiveCall& call) { return call.elements > 1; };
  if (view.rank(0).reduced_elements(step.calls_before, update.calls_before) == 0 &&
      (view.rank(0).has_ddp || std::ranges::none_of(calls, may_reduce)))
    return explain_no_reduction(view);

  const auto has_none = [&](std::size_t rank) {
    return view.step(rank).update->gradient[segment.parameter].empty();
  };
  if (has_none(copy.rank) != has_none(copy.original)) {
    return {Cause::unsynchronised_unused_parameter,
            fmt::format("rank {} did not use it and has no gradient for it, though others have",
                        has_none(copy.rank) ? copy.rank : copy.original),
            update.at};
  }
  const auto piece = [&](const Vector& whole) {
    return Vector(segment.of(whole).begin(), segment.of(whole).end());
  };
  const auto is_multiple = [](const Vector& a, const Vector& b) {
    return fit_weights(a, {b}, 1e-4).has_value();
  };
  if (is_multiple(updates[copy.rank], updates[copy.original])) {
    return {Cause::ranks_differ,
            "the ranks scale the reduced gradient by different numbers, such as a count or a norm "
            "of their own",
            update.at};
  }
  const auto reduction =
      std::ranges::find(calls, view.parameter(segment).name, &CollectiveCall::gradient_of);
  if (reduction != calls.end() && reduction->name == "reduce")
    return {Cause::gradient_not_reduced, "reduce gives the sum to its root alone", reduction->at};
  const std::vector<Vector> own = view.local_sums();
  const bool agrees_elsewhere = std::ranges::any_of(view.segments(), [&](const auto& other) {
    return length(other.of(updates[0])) > 0 &&
           distance(other.of(updates[copy.rank]), other.of(updates[copy.original])) == 0;
  });
  if (reduction == calls.end() && (is_multiple(piece(updates[copy.rank]), piece(own[copy.rank])) ||
                                   (segment.size == 1 && agrees_elsewhere))) {
    return {
        Cause::gradient_not_reduced,
        !view.parameter(segment).in_module ? "it is in no module, so nothing reduces its gradient"
        : agrees_elsewhere
            ? "each rank updates it with its own gradient, which the reduction leaves out"
            : "each rank updates with its own gradient: the result of the reduction is not used",
        update.at};
  }
  return {Cause::ranks_differ,
          "the ranks' gradients differ at the update, although gradients were reduced", update.at};
}

Explanation explain_step(const Ranks& ranks, std::size_t index, const Copy& copy) {
  if (index >= steps_in_common(ranks)) {
    const Record& first = ranks[0];
    const bool has_update = index < first.steps.size() && first.steps[index].update;
    return has_update ? Explanation{} : Explanation{.text = "no optimizer made this update"};
  }
  const StepView view(ranks, index);
  const Update& ours = *view.step(copy.original).update;
  const Update& theirs = *view.step(copy.rank).update;
  const auto segment =
      std::ranges::find(view.segments(), copy.parameter, &StepView::Segment::parameter);
  if (segment == view.segments().end())
    return {.text = "no optimizer holds it, so the script itself changes it"};
  if (ours.held[copy.parameter] != theirs.held[copy.parameter]) {
    return {Cause::skipped_update, "only some ranks update it, and they do not share the result",
            ours.at};
  }
  // Clipping spreads a difference in one gradient over all of them, so look before it first.
  for (const std::vector<Vector>& gradients : {view.before_clipping(), view.updates()}) {
    for (const StepView::Segment& other : view.segments()) {
      if (gradients.empty() || !ours.held[other.parameter] || !theirs.held[other.parameter] ||
          distance(other.of(gradients[copy.rank]), other.of(gradients[copy.original])) == 0)
        continue;
      Explanation why = explain_gradients(view, gradients, copy, other);
      why.parameter = other.parameter;
      return why;
    }
  }
  if (ours.learning_rates != theirs.learning_rates) {
    return {Cause::learning_rates_differ,
            fmt::format("the learning rate is {} on rank {} and {} on rank {}",
                        joined(ours.learning_rates), copy.original, joined(theirs.learning_rates),
                        copy.rank),
            ours.at};
  }
  if (!ours.weights_after.empty() && !theirs.weights_after.empty() &&
      ours.weights_after[copy.parameter] == theirs.weights_after[copy.parameter])
    return {.text = "they were still the same just after the update, so the script changes them"};
  return {Cause::wrong_update,
          "their gradients and learning rates are the same, so their optimizers differ in state or "
          "settings",
          ours.at};
}

Explanation explain_moment(const Ranks& ranks, const std::vector<Snapshot>& moment,
                           const Copy& copy) {
  const auto updated = std::ranges::find_if(moment, &Snapshot::begins_step);
  if (updated->step == 0) {
    return {Cause::no_initial_broadcast,
            "each rank began from weights of its own; broadcast rank 0's, and change none after"};
  }
  std::vector<int> skipping;
  for (std::size_t rank = 0; rank < moment.size(); ++rank) {
    if (!moment[rank].begins_step) skipping.push_back(static_cast<int>(rank));
  }
  if (skipping.empty()) return explain_step(ranks, updated->step - 1, copy);
  const auto& update =
      ranks[static_cast<std::size_t>(updated - moment.begin())].steps[updated->step - 1].update;
  return {Cause::skipped_update, rank_list(skipping) + " left out an update that others made",
          update ? update->at : Lines()};
}

Mistake describe_drift(const Ranks& ranks, const std::vector<Copy>& copies, std::size_t steps_done,
                       const Explanation& why) {
  const Copy& first = copies[0];
  const std::string& name = ranks[0].parameters[why.parameter.value_or(first.parameter)].name;
  const auto others = std::ranges::count(copies, first.rank, &Copy::rank) - 1;
  return {.symptom = {why.cause,
                      fmt::format("{}: rank {} differs from rank {} in {}{}{}{}",
                                  steps_done == 0 ? "before step 0"
                                                  : fmt::format("after step {}", steps_done - 1),
                                  first.rank, first.original, name,
                                  others == 0 ? "" : fmt::format(" and {} more", others),
                                  why.text.empty() ? "" : ": ", why.text)},
          .step = steps_done == 0 ? 0 : steps_done - 1,
          .parameter = name,
          .at = why.at};
}

/// A script may share out its last update afterwards, or load a checkpoint on one rank alone. So
/// the replicas have parted only if they differ both just after it and at the script's end.
std::optional<std::vector<Copy>> differing_at_end(const Ranks& ranks,
                                                  const std::vector<Copy>& copies) {
  std::vector<const Digests*> at_end;
  std::vector<const Digests*> after_update;
  for (const Record& rank : ranks) {
    if (rank.final_weights.empty()) return std::nullopt;
    const std::optional<Update>& update = rank.steps.back().update;
    at_end.push_back(&rank.final_weights);
    after_update.push_back(update && !update->weights_after.empty() ? &update->weights_after
                                                                    : &rank.final_weights);
  }
  return differing(differing(copies, at_end), after_update);
}

}  // namespace

Check judge_replicas(const Ranks& ranks, std::size_t steps) {
  Check check{"replica-identity", Property::replica_identity};
  const std::vector<Copy> copies = copies_in(ranks);
  if (copies.empty()) return check.skip("every parameter is sharded, so there are no replicas");
  std::size_t compared = 0;
  for (const auto& [key, moment] : moments_of(ranks)) {
    const std::size_t done = std::ranges::find_if(moment, &Snapshot::begins_step)->step;
    if (done > steps) break;
    std::vector<const Digests*> weights;
    for (const Snapshot& snapshot : moment) weights.push_back(snapshot.weights);
    if (const std::vector<Copy> parted = differing(copies, weights); !parted.empty())
      return check.fail(
          describe_drift(ranks, parted, done, explain_moment(ranks, moment, parted[0])));
    compared += done > 0 ? 1 : 0;
  }
  const std::size_t done = ranks[0].steps.size();
  if (const auto parted = done <= steps ? differing_at_end(ranks, copies) : std::nullopt) {
    if (!parted->empty()) {
      return check.fail(
          describe_drift(ranks, *parted, done, explain_step(ranks, done - 1, parted->front())));
    }
    ++compared;
  }
  if (compared == 0) return check.skip("no step was completed on all ranks");
  return check.hold("the same bits after " + counted(compared, "step"));
}

}  // namespace lockstep::script
