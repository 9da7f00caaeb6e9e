#include "properties/scripts/traffic.hpp"

#include <algorithm>
#include <span>

#include <fmt/core.h>

namespace lockstep::script {
namespace {

/// How many elements were reduced from each backward pass on, until the next one or the update.
std::vector<std::uint64_t> reduced_by_pass(const Record& rank, const Step& step) {
  std::vector<std::uint64_t> reduced;
  for (std::size_t i = 0; i < step.micro_batches.size(); ++i) {
    const bool is_last = i + 1 == step.micro_batches.size();
    const std::size_t end =
        is_last ? step.update->calls_before : step.micro_batches[i + 1].calls_before;
    reduced.push_back(rank.reduced_elements(step.micro_batches[i].calls_before, end));
  }
  return reduced;
}

/// Prefers a call that the script makes itself, since that is the line to change.
Lines line_of_reduction(const Record& rank, const Step& step) {
  Lines found;
  for (std::size_t i = step.calls_before; i < step.update->calls_before; ++i) {
    const CollectiveCall& call = rank.calls[i];
    if (!rank.reduces_gradient(call)) continue;
    if (call.by_user) return call.at;
    if (found.empty()) found = call.at;
  }
  return found;
}

std::optional<Mistake> find_excess(const Record& rank, std::size_t index, std::uint64_t total) {
  const Step& step = rank.steps[index];
  // A method that looks at the gradient at a second point, as SAM does, may need both reduced.
  if (std::ranges::any_of(step.micro_batches, &MicroBatch::moved_weights)) return std::nullopt;
  const std::uint64_t needed = rank.trained_elements();
  const std::vector<std::uint64_t> reduced = reduced_by_pass(rank, step);
  const auto whole_passes = std::ranges::count_if(reduced, [&](auto n) { return n >= needed; });
  const auto mistake = [&](Cause cause, const std::string& why) {
    return Mistake{
        .symptom = {cause,
                    fmt::format("step {}: {} were reduced for {}, {:.3g} times "
                                "what is needed: {}",
                                index, counted(total, "element"), counted(needed, "parameter"),
                                static_cast<double>(total) / static_cast<double>(needed), why)},
        .step = index,
        .at = line_of_reduction(rank, step)};
  };
  if (whole_passes > 1) {
    return mistake(Cause::synchronised_every_micro_batch,
                   fmt::format("the gradients are reduced after {} of the {} micro-batches; {}",
                               whole_passes, reduced.size(),
                               rank.has_ddp ? "run the forward and backward passes of all but the "
                                              "last under no_sync()"
                                            : "reduce them after the last one only"));
  }
  if (total < 2 * needed || total % needed != 0) return std::nullopt;
  return mistake(Cause::reduced_twice,
                 rank.has_ddp ? "DistributedDataParallel has reduced the gradients already"
                              : "each gradient is reduced more than once");
}

}  // namespace

TrafficVerdict judge_traffic(const Ranks& ranks, std::size_t steps) {
  TrafficVerdict verdict;
  Check& check = verdict.check;
  const Record& rank = ranks[0];
  if (std::ranges::any_of(rank.calls, &CollectiveCall::sparse)) {
    check.skip("some gradients are sparse");
    return verdict;
  }
  std::uint64_t most = 0;
  // DDP's first step may be unlike the rest: with a static graph, it reduces under no_sync too.
  for (std::size_t index = steps > 1 ? 1 : 0; index < steps; ++index) {
    const Step& step = rank.steps[index];
    const std::uint64_t total = rank.reduced_elements(step.calls_before, step.update->calls_before);
    most = std::max(most, total);
    if (total == 0 || rank.is_sharded() || check.outcome == Check::Outcome::failed) continue;
    if (auto excess = find_excess(rank, index, total)) check.fail(*std::move(excess));
  }
  if (most > 0) verdict.reduced_elements = most;
  if (check.outcome == Check::Outcome::failed) return verdict;
  const std::string figures = fmt::format("{} reduced in a step, for {}", counted(most, "element"),
                                          counted(rank.trained_elements(), "parameter"));
  if (most == 0) {
    check.skip(steps == 0 ? "no update was made on all ranks"
                          : "no reduction of a gradient was seen");
  } else if (most < 2 * rank.trained_elements()) {
    check.hold(figures);
  } else {
    check.skip(figures + (rank.is_sharded() ? "; FSDP may reduce each micro-batch, to save memory"
                                            : "; the script may need that"));
  }
  return verdict;
}

}  // namespace lockstep::script
