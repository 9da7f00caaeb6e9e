#include "properties/scripts/script_judge.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "properties/scripts/calls.hpp"
#include "properties/scripts/gradients.hpp"
#include "properties/scripts/replicas.hpp"
#include "properties/scripts/samples.hpp"
#include "properties/scripts/step_view.hpp"
#include "properties/scripts/traffic.hpp"

namespace lockstep::script {
namespace {

/// The other ranks fail soon after the first, when its connections close.
std::string describe_failure(const RanksRun& run, const Pairing& pairing) {
  const Record* first = nullptr;
  for (const Record& rank : run.ranks) {
    if (rank.state == Record::State::failed &&
        (first == nullptr || rank.failure_time < first->failure_time))
      first = &rank;
  }
  if (first != nullptr)
    return fmt::format("the script failed on rank {}:\n{}", first - run.ranks.data(),
                       first->failure);
  if (!run.stalled_seconds) return "";
  return fmt::format("the script made no progress for {:g} s; --timeout allows more\n{}",
                     *run.stalled_seconds, joined(describe_stacks(run.ranks, pairing), "\n"));
}

std::string why_not_replicas(const Ranks& ranks) {
  for (const Record& rank : ranks) {
    if (!rank.unsupported.empty()) return "the script uses " + rank.unsupported;
  }
  for (std::size_t number = 0; number < ranks.size(); ++number) {
    const Record& rank = ranks[number];
    if (rank.steps.empty())
      return fmt::format("rank {} made no backward pass; --verbose shows what the script prints",
                         number);
    if (rank.parameters.empty()) return "no model or optimizer with parameters was found";
    const auto same = [](const Parameter& a, const Parameter& b) {
      return a.name == b.name && a.elements == b.elements;
    };
    if (!std::ranges::equal(rank.parameters, ranks[0].parameters, same))
      return fmt::format("ranks 0 and {} train different parameters", number);
  }
  return "";
}

/// If no way worked, the first says best why, unless it was a mere trial of the script's own data.
const OneProcess& most_telling(const Ranks& ranks, const std::vector<OneProcess>& runs) {
  const bool worked = is_of_use(ranks, runs.back());
  return worked || runs[0].order.feed == Feed::own ? runs.back() : runs[0];
}

GradientVerdict skip_gradients(const std::string& why) {
  GradientVerdict verdict;
  verdict.equivalence.skip(why);
  verdict.weighting.skip("the gradient was not judged");
  return verdict;
}

}  // namespace

bool Verdict::has_violation() const {
  return std::ranges::find(checks, Check::Outcome::failed, &Check::outcome) != checks.end();
}

Verdict judge_script(const RanksRun& run, double gradient_scale,
                     const std::function<Record(const Order&)>& run_one_process) {
  const Ranks& ranks = run.ranks;
  const Pairing pairing = pair_calls(ranks);
  const Check collectives = judge_collectives(pairing);
  Check termination = judge_termination(ranks, pairing, run.stalled_seconds);
  Verdict verdict;
  if (!pairing.mismatch_blocks && termination.outcome != Check::Outcome::failed)
    verdict.failure = describe_failure(run, pairing);

  Check replicas{"replica-identity", Property::replica_identity};
  Check samples{"distinct-samples", Property::training_equivalence};
  Check shuffle{"new-shuffle", Property::training_equivalence};
  TrafficVerdict traffic;
  GradientVerdict gradients;
  if (const std::string why = why_not_replicas(ranks); !why.empty()) {
    for (Check* check : {&replicas, &samples, &shuffle, &traffic.check}) check->skip(why);
    gradients = skip_gradients(why);
  } else {
    // What follows calls that do not match, or replicas that have parted, is only their echo.
    const std::size_t sound = pairing.mismatch ? pairing.mismatch->step.value_or(0) : SIZE_MAX;
    verdict.steps = steps_in_common(ranks);
    std::size_t steps = std::min(sound, verdict.steps);
    replicas = judge_replicas(ranks, sound);
    samples = judge_samples(ranks);
    shuffle = judge_shuffle(ranks);
    const auto uneven = find_uneven_epochs(ranks, steps);
    if (uneven && termination.outcome == Check::Outcome::held &&
        ranks[0].state != Record::State::finished)
      termination.skip("the ranks may not end together; --steps goes further").warn(*uneven);
    traffic = judge_traffic(ranks, steps);
    if (replicas.outcome == Check::Outcome::failed)
      steps = std::min(steps, *replicas.mistakes[0].step);

    std::vector<OneProcess> runs;
    while (const auto order = steps > 0 && verdict.failure.empty()
                                  ? next_order(ranks, runs, steps, gradient_scale)
                                  : std::nullopt)
      runs.push_back({*order, run_one_process(*order)});
    if (runs.empty()) {
      gradients =
          skip_gradients(!verdict.failure.empty() ? "the run did not finish"
                         : pairing.mismatch       ? "the ranks' calls do not match"
                         : replicas.outcome == Check::Outcome::failed ? "the replicas differ"
                         : ranks[0].steps[0].update ? "the ranks made no update together"
                                                    : "no torch.optim optimizer made an update");
    } else {
      const OneProcess& one = most_telling(ranks, runs);
      gradients = judge_gradients(ranks, one);
      if (gradients.error) verdict.feed = one.order.feed;
      verdict.divides_by_batch_size = gradients.error && one.order.gradient_scale != gradient_scale;
    }
  }
  if (gradients.equivalence.outcome == Check::Outcome::not_judged &&
      gradients.weighting.outcome == Check::Outcome::not_judged)
    verdict.why_no_gradient = gradients.equivalence.detail;
  verdict.gradient_error = gradients.error;
  verdict.reduced_elements = traffic.reduced_elements;
  verdict.checks = {replicas, gradients.equivalence, gradients.weighting, samples,
                    shuffle,  traffic.check,         collectives,         termination};
  return verdict;
}

}  // namespace lockstep::script
