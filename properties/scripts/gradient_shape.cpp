#include "properties/scripts/gradient_shape.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <fmt/core.h>

namespace lockstep::script {
namespace {

bool is_about(double a, double b) { return std::abs(a - b) <= 2e-3 * std::abs(b); }

bool are_equal(const Vector& numbers) {
  return std::ranges::all_of(numbers, [&](double number) { return is_about(number, numbers[0]); });
}

std::string list_numbers(const Vector& numbers) {
  std::vector<std::string> words;
  for (const double number : numbers)
    words.push_back(fmt::format("{:.4g}", std::abs(number) < 1e-5 ? 0 : number));
  return joined(words);
}

class Diagnosis {
 public:
  explicit Diagnosis(const Disagreement& seen)
      : seen_(seen),
        view_(seen.view),
        // A shape must account for nearly all of the error, however small that is.
        tolerance_(std::min(seen.tolerance, seen.error / 10)),
        world_(static_cast<double>(view_.world())) {}

  std::optional<Mistake> explain() const {
    if (const auto scale = fit_scale(); scale && !clipped_early() && !has_empty_rank())
      return scaled(*scale);
    if (const auto shards = fit_shards()) return clipped_by_shard(*shards);
    const std::optional<Vector> raw = fit_parts(seen_.raw);
    if (!seen_.agreed_before && (!raw || misses_a_part(*raw))) return std::nullopt;
    if (const Clip* clip = clipped_early()) {
      return Mistake{.symptom = {Cause::clipped_before_reduction,
                                 "each rank clips its own gradient before the reduction; clip the "
                                 "reduced one"},
                     .at = clip->at};
    }
    const std::optional<Vector> got = fit_parts(seen_.got);
    std::optional<Vector> wanted = fit_parts(seen_.wanted);
    for (std::size_t i = 0; wanted && i < wanted->size(); ++i) {
      if (length(view_.parts()[i].gradient) == 0) (*wanted)[i] = 0;
    }
    if (got && wanted) return reweighted(*got, *wanted);
    return seen_.may_be_noisy ? std::nullopt : std::optional(wrongly_reduced());
  }

 private:
  const Clip* clipped_early() const { return view_.early_clip(0); }

  /// Giving such a rank a share looks like a scale, but is a wrong weighting.
  bool has_empty_rank() const {
    return std::ranges::any_of(view_.local_sums(),
                               [](const Vector& sum) { return length(sum) == 0; });
  }

  const CollectiveCall* first_reduction(bool by_user) const {
    const Step& step = view_.step(0);
    for (std::size_t i = step.calls_before; i < step.update->calls_before; ++i) {
      const CollectiveCall& call = view_.rank(0).calls[i];
      if (view_.rank(0).reduces_gradient(call) && (call.by_user || !by_user)) return &call;
    }
    return nullptr;
  }

  Lines backward_line() const {
    return view_.parts().empty() ? Lines() : view_.parts().back().micro_batch->at;
  }

  Lines reduction_line() const {
    const CollectiveCall* call = first_reduction(true);
    return call != nullptr ? call->at : backward_line();
  }

  std::optional<double> fit_scale() const {
    const auto scale = fit_weights(seen_.got, {seen_.wanted}, tolerance_);
    return scale ? std::optional(scale->front()) : std::nullopt;
  }

  std::optional<Vector> fit_shards() const {
    if (!view_.rank(0).is_sharded()) return std::nullopt;
    std::vector<Vector> shards;
    for (std::size_t rank = 0; rank < view_.world(); ++rank)
      shards.push_back(view_.flatten(view_.step(rank).update->gradient, view_.rank(rank)));
    return fit_weights(seen_.wanted, shards, tolerance_);
  }

  /// Returns a weight for each part. A small model gives too few equations for that many unknowns,
  /// so guesses with fewer come first: weights by rows, and one weight for each rank.
  std::optional<Vector> fit_parts(const Vector& target) const {
    const std::vector<StepView::Part>& parts = view_.parts();
    std::map<std::size_t, double> rows;
    for (const auto& part : parts)
      rows[part.position] += static_cast<double>(part.micro_batch->rows);
    const auto share = [&](const StepView::Part& part) {
      return static_cast<double>(part.micro_batch->rows) / std::max(rows[part.position], 1.0);
    };
    enum class Guess { equal, by_rows, by_rank, free };
    for (const Guess guess : {Guess::equal, Guess::by_rows, Guess::by_rank, Guess::free}) {
      const auto unknown = [&](std::size_t i) {
        return guess == Guess::free ? i : guess == Guess::by_rank ? parts[i].rank : 0;
      };
      const auto factor = [&](std::size_t i) {
        return guess == Guess::by_rows ? share(parts[i]) : 1;
      };
      std::vector<Vector> sums;
      for (std::size_t i = 0; i < parts.size(); ++i) {
        sums.resize(std::max(sums.size(), unknown(i) + 1), Vector(target.size()));
        add_scaled(sums[unknown(i)], factor(i), parts[i].gradient);
      }
      const std::optional<Vector> fitted = fit_weights(target, sums, tolerance_);
      if (!fitted) continue;
      Vector weights;
      for (std::size_t i = 0; i < parts.size(); ++i)
        weights.push_back(factor(i) * (*fitted)[unknown(i)]);
      return weights;
    }
    return std::nullopt;
  }

  /// If one process gives some rank's data no weight, it may not have had that data at all.
  bool misses_a_part(const Vector& weights) const {
    const double largest = std::ranges::max(weights);
    for (std::size_t i = 0; i < weights.size(); ++i) {
      if (length(view_.parts()[i].gradient) > 0 && weights[i] < 1e-4 * largest) return true;
    }
    return false;
  }

  Mistake scaled(double scale) const {
    Mistake mistake{
        .symptom = {Cause::wrong_gradient,
                    fmt::format("the gradient is {:.4g} times that of one process", scale)},
        .at = reduction_line()};
    Symptom& symptom = mistake.symptom;
    const auto intended = [&](const char* flag) {
      symptom.notes.push_back(fmt::format("if that is intended, say --gradient-scale {}", flag));
    };
    if (is_about(scale, world_)) {
      symptom.cause = Cause::missing_world_scale;
      symptom.message += ": the ranks' gradients are summed, and not divided by the world's size";
      intended("W");
    } else if (is_about(scale, 1 / world_)) {
      symptom.cause = Cause::divided_twice;
      symptom.message +=
          ": it is divided by the world's size once too often. A loss that is a sum, or is divided "
          "by the count of all ranks, needs a factor of W where the gradients are averaged";
      intended("1/W");
    }
    if (!view_.parts().empty() && view_.parts()[0].micro_batch->normalised_by_hand &&
        symptom.cause == Cause::wrong_gradient) {
      symptom.notes.emplace_back(
          "one process had the rows of all ranks in its batch, so check any constant that stands "
          "for "
          "the batch's size");
    }
    return mistake;
  }

  Mistake clipped_by_shard(Vector weights) const {
    for (double& weight : weights) weight = 1 / weight;
    const Step& step = view_.step(0);
    return {
        .symptom = {Cause::clipped_by_shard_norm,
                    fmt::format("the ranks' shards of the gradient are {} times those of one "
                                "process: each is scaled by a number of its own, such as its norm",
                                list_numbers(weights))},
        .at = step.clips.empty() ? step.update->at : step.clips.back().at};
  }

  /// The micro-batch whose ranks are furthest from their right weights.
  std::size_t worst_position(const Vector& got, const Vector& wanted) const {
    std::size_t worst = 0;
    for (std::size_t i = 0; i < got.size(); ++i) {
      const auto error = [&](std::size_t j) {
        return std::abs(got[j] - wanted[j]) * length(view_.parts()[j].gradient);
      };
      if (error(i) > error(worst)) worst = i;
    }
    return view_.parts()[worst].position;
  }

  Mistake reweighted(const Vector& got, const Vector& wanted) const {
    const std::size_t position = worst_position(got, wanted);
    Mistake mistake{.at = backward_line()};
    const std::vector<StepView::Part>& parts = view_.parts();
    // If a rank's micro-batches all have one weight, it is the rank's whole share that is weighted.
    bool is_by_rank = true;
    for (std::size_t i = 1; i < parts.size(); ++i) {
      is_by_rank =
          is_by_rank && (parts[i].rank != parts[i - 1].rank ||
                         (is_about(got[i], got[i - 1]) && is_about(wanted[i], wanted[i - 1])));
    }
    Vector rows(view_.world());
    Vector targets(view_.world());
    mistake.weights = mistake.right_weights = Vector(view_.world());
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!is_by_rank && parts[i].position != position) continue;
      const std::size_t rank = parts[i].rank;
      mistake.weights[rank] = got[i];
      mistake.right_weights[rank] = wanted[i];
      rows[rank] += static_cast<double>(parts[i].micro_batch->rows);
      targets[rank] += static_cast<double>(parts[i].micro_batch->targets);
    }
    const auto total = [](const Vector& v) { return std::accumulate(v.begin(), v.end(), 0.0); };
    const bool is_mean_of_means = are_equal(mistake.weights) &&
                                  is_about(total(mistake.weights), total(mistake.right_weights));
    Symptom& symptom = mistake.symptom;
    symptom.cause = is_mean_of_means ? Cause::plain_mean : Cause::wrong_shard_weights;
    symptom.message =
        fmt::format("the ranks' gradients{} got the weights {}, where one process gives them {}{}",
                    !is_by_rank ? fmt::format(" in micro-batch {}", position) : "",
                    list_numbers(mistake.weights), list_numbers(mistake.right_weights),
                    is_mean_of_means ? ": a mean of the ranks' means" : "");
    if (!are_equal(targets)) {
      symptom.notes.push_back("the ranks had " + list_numbers(targets) + " targets");
    } else if (!are_equal(rows)) {
      symptom.notes.push_back("the ranks had " + list_numbers(rows) + " rows");
    }
    if (is_mean_of_means) {
      symptom.notes.emplace_back(
          "sum the loss, divide it by the count of all ranks, and multiply it by the world's size "
          "where the gradients are averaged");
    }
    return clipped_by_hand(got).value_or(mistake);
  }

  /// Clipping by hand leaves no call to see, but gives the ranks' contributions one length.
  std::optional<Mistake> clipped_by_hand(const Vector& got) const {
    std::vector<Vector> sums(view_.world());
    for (std::size_t i = 0; i < got.size(); ++i)
      add_scaled(sums[view_.parts()[i].rank], got[i], view_.parts()[i].gradient);
    Vector lengths;
    for (const Vector& sum : sums) lengths.push_back(length(sum));
    if (are_equal(got) || !are_equal(lengths)) return std::nullopt;
    return Mistake{.symptom = {Cause::clipped_before_reduction,
                               "each rank scales its own gradient to one length before the "
                               "reduction; clip the reduced one"},
                   .at = reduction_line()};
  }

  Mistake wrongly_reduced() const {
    Mistake mistake{.symptom = {Cause::wrong_gradient}, .at = reduction_line()};
    const CollectiveCall* call = first_reduction(false);
    std::string& message = mistake.symptom.message;
    if (call != nullptr && call->op != "SUM" && call->op != "AVG" && call->op != "PREMUL_SUM") {
      mistake.symptom.cause = Cause::wrong_operator;
      message = "the gradients are reduced with " + call->op;
      return mistake;
    }
    message = seen_.agreed_before
                  ? "the gradient was right before clipping, and is wrong at the update"
                  : "the ranks' own gradients add up to that of one process, but the update does "
                    "not get their sum";
    if (seen_.agreed_before) mistake.at = view_.step(0).clips.back().at;
    return mistake;
  }

  const Disagreement& seen_;
  const StepView& view_;
  double tolerance_;
  double world_;
};

}  // namespace

std::optional<Mistake> explain_disagreement(const Disagreement& seen) {
  return Diagnosis(seen).explain();
}

}  // namespace lockstep::script
