#include "properties/findings/investigation.hpp"

#include <utility>

#include "properties/cases/limits.hpp"
#include "properties/cases/shrink.hpp"
#include "properties/findings/reproducer.hpp"

namespace lockstep {
namespace {

/// Shrinking a fault that depends on a long history could otherwise take thousands of launches.
constexpr std::size_t max_restarts_to_shrink = 150;

class Investigation {
 public:
  Investigation(CaseRunner& runner, const SupportedCases& supported, const Failure& failure,
                const OtherFindings& others, double max_work)
      : runner_(runner),
        supported_(supported),
        failure_(failure),
        others_(others),
        max_work_(max_work),
        finding_{.symptom = failure.symptom, .tried = failure.tried},
        reproducer_(runner, finding_) {
    reproducer_.short_timeout = failure.symptom.is_hang();
  }

  Investigated run() {
    if (const std::optional<Case> start = isolate()) shrink_until_it_replays(*start);
    finding_.needs_fresh_workers = reproducer_.fresh_workers;
    const Reproducer::Reruns reruns = reproducer_.count_reruns(finding_.tried);
    finding_.reruns = reruns.total;
    finding_.failed_reruns = reruns.failed;
    if (!is_diagnosed_ && reruns.failed > 0) diagnose_if_it_fails_again();
    if (describe_size(finding_.tried) != describe_size(failure_.tried))
      finding_.shrunk_from = describe_size(failure_.tried);
    try_nearby_counts();
    const Features needs = find_needs();
    finding_.needs_type = needs.type;
    finding_.needs_op = needs.op;
    return {finding_, signature(needs)};
  }

 private:
  std::optional<Case> isolate() {
    std::optional<Case> isolated;
    try {
      isolated = reproducer_.isolate(failure_);
    } catch (const EnvironmentError& error) {
      throw EnvironmentError(failure_.symptom.message + "; and then " + error.what());
    }
    if (!isolated && failure_.symptom.maybe_external) {
      throw EnvironmentError(
          "a worker or its network was stopped from outside, and its case passes when run again: " +
          failure_.symptom.message);
    }
    return isolated;
  }

  /// A shrunk case that passes in a replay shows that shrinking was misled. It is then done again
  /// in a slower and surer way.
  void shrink_until_it_replays(const Case& start) {
    if (shrink_from(start)) return;
    if (finding_.tried.executions() == 1 && std::exchange(reproducer_.short_timeout, false)) {
      // A slow case was taken for a hang.
      shrink_from(start);
    } else if (!reproducer_.is_costly() && !reproducer_.fresh_workers) {
      // The smaller cases failed only because of state that the used workers had.
      reproducer_.fresh_workers = true;
      reproducer_.fresh_workers = shrink_from(start);
    }
  }

  /// Returns whether the shrunk case fails in a replay. If it does not, the finding keeps `start`.
  bool shrink_from(const Case& start) {
    const auto still_fails = [&](const Case& tried) {
      if (others_.avoid(tried)) return false;
      const auto symptom = reproducer_.run_until_sure(tried);
      return symptom && !others_.explain(tried, *symptom);
    };
    const CaseRunner::Effort before = runner_.effort();
    const ShrinkResult shrunk = shrink(start, supported_, still_fails, [&] {
      return runner_.effort().work - before.work > max_work_ ||
             runner_.effort().restarts - before.restarts > max_restarts_to_shrink;
    });
    const bool replays = adopt_if_it_replays(shrunk.tried);
    if (!replays) adopt_if_it_replays(start);
    finding_.minimal = replays && shrunk.minimal;
    return replays;
  }

  bool adopt_if_it_replays(const Case& tried) {
    auto symptom = reproducer_.run_as_replay(tried);
    if (!symptom) return false;
    Reproducer on_fresh_workers = reproducer_;
    on_fresh_workers.fresh_workers = true;
    const Case cut = cut_after(tried, *symptom);
    finding_.tried = cut == tried || on_fresh_workers.run(cut) ? cut : tried;
    finding_.symptom = *std::move(symptom);
    is_diagnosed_ = true;
    return true;
  }

  /// A race may have passed in every replay so far. It gets as many more runs as it had reruns.
  void diagnose_if_it_fails_again() {
    for (std::size_t tries = 0; tries < finding_.reruns; ++tries) {
      const Verdict verdict = runner_.run(finding_.tried, {.explain = true});
      if (const Symptom* symptom = verdict.find(finding_.symptom)) {
        finding_.symptom = *symptom;
        return;
      }
    }
  }

  void try_nearby_counts() {
    if (finding_.tried.executions() != 1 || finding_.intermittent() || finding_.tried.monitored ||
        finding_.tried.is_large() || finding_.tried.shuts_down)
      return;
    const std::size_t restarts_before = runner_.effort().restarts;
    const std::size_t count = finding_.tried.calls[0].count;
    const Capabilities& capabilities = supported_.capabilities();
    const std::size_t step = count_step(finding_.tried.calls[0], capabilities.limits);
    for (const int distance : {-1, 1, 2, -2, 3, -3, 4, 5}) {
      Case near = finding_.tried;
      near.calls[0].count += static_cast<std::size_t>(distance) * step;
      if (std::cmp_less(count / step, -distance) ||
          near.calls[0].count < capabilities.limits.min_count)
        continue;
      fit_to_limits(near, capabilities);
      if (others_.avoid(near) || !supported_.offers(near.calls[0])) continue;
      if (runner_.effort().restarts - restarts_before > 2) break;
      const Reproducer::Result result = reproducer_.run_with_many_inputs(near);
      if (result.passed) finding_.passing_counts.push_back(near.calls[0].count);
      // A hang that was not waited out is only a suspicion, so it is not listed.
      if (result.failure && !reproducer_.short_timeout)
        finding_.failing_counts.push_back(near.calls[0].count);
    }
    std::sort(finding_.failing_counts.begin(), finding_.failing_counts.end());
    std::sort(finding_.passing_counts.begin(), finding_.passing_counts.end());
  }

  bool fails_every_time() const {
    return !finding_.intermittent() && !finding_.needs_fresh_workers;
  }

  /// Shrinking tries to make each feature the plainest, so the fault needs those that are not.
  Features find_needs() const {
    const Case& tried = finding_.tried;
    if (tried.training || !finding_.minimal) return {};
    const Call& call = call_at(tried, finding_.symptom);
    const CallProfile profile(tried, call);
    Features needs{.collective = call.collective != supported_.collectives()[0],
                   .in_place = call.in_place,
                   .inexact_inputs = profile.has(Condition::inexact_inputs),
                   .unusual_layout = has_unusual_layout(profile),
                   .other_communicator = profile.has(Condition::other_communicator),
                   .earlier_calls = profile.has(Condition::several_calls),
                   .conditions = profile.conditions & plain_conditions};
    const std::vector<Reduction>& choices = supported_.choices(call.collective);
    if (choices.empty()) return needs;
    // The plainest type or operator is left both when any will do and when only that one does.
    const bool can_tell = fails_every_time() && !reproducer_.is_costly() && !needs.earlier_calls;
    needs.type = call.type != choices[0].first ||
                 (can_tell && passes_with_others([&](const Reduction& other) {
                    return other.second == call.op &&
                           is_float(other.first.dtype) != is_float(call.type.dtype);
                  }));
    needs.op = (reduces(call.collective) && call.op != choices[0].second) ||
               (can_tell && passes_with_others([&](const Reduction& other) {
                  return other.first == call.type && other.second != call.op;
                }));
    return needs;
  }

  /// Whether the finding's one call passes with the first two types and operators that are picked.
  bool passes_with_others(const std::function<bool(const Reduction&)>& is_picked) const {
    int tries = 0;
    for (const Reduction& other : supported_.choices(finding_.tried.calls[0].collective)) {
      if (!is_picked(other) || ++tries > 2) continue;
      Case tried = finding_.tried;
      std::tie(tried.calls[0].type, tried.calls[0].op) = other;
      // The fault may go by the number of elements or by the number of bytes.
      const Call& own = finding_.tried.calls[0];
      const std::size_t size = size_of(other.first.dtype);
      const std::size_t in_bytes = (own.count * size_of(own.type.dtype) + size - 1) / size;
      for (const std::size_t count : std::set{own.count, in_bytes}) {
        tried.calls[0].count = count;
        fit_to_limits(tried, supported_.capabilities());
        if (others_.avoid(tried) || reproducer_.run_with_many_inputs(tried).failure) return false;
      }
    }
    return tries > 0;
  }

  Signature signature(const Features& needs) const {
    Signature signature(finding_.tried, finding_.symptom);
    // Such a finding may be shown as a mere warning, so no ordinary call is ever filed under it.
    const unsigned mpi_only = signature.needs.conditions =
        signature.call.conditions & bit_of(Condition::mpi_only);
    // A warning is one finding, whatever brings it about.
    if (!finding_.minimal || !finding_.symptom.is_violation()) return signature;
    // When a fault mixes up communicators or calls, the rest of its case is down to chance.
    const unsigned on_nodes = needs.conditions & bit_of(Condition::pretended_nodes);
    if (needs.other_communicator) {
      // On pretended nodes, another communicator may only be another layout.
      signature.needs = {.other_communicator = on_nodes == 0, .conditions = on_nodes};
    } else if (needs.earlier_calls) {
      signature.needs = {
          .earlier_calls = true,
          .conditions = on_nodes | (needs.conditions & bit_of(Condition::cuda_graph))};
    } else if (fails_every_time()) {
      signature.needs = needs;
    } else {
      return signature;
    }
    signature.needs.conditions |= mpi_only;
    signature.is_shrunk = true;
    return signature;
  }

  CaseRunner& runner_;
  const SupportedCases& supported_;
  const Failure& failure_;
  const OtherFindings& others_;
  double max_work_;
  Finding finding_;
  Reproducer reproducer_;
  bool is_diagnosed_ = false;  ///< The finding's symptom comes from a run with a full diagnosis.
};

}  // namespace

Investigated investigate(CaseRunner& runner, const SupportedCases& supported,
                         const Failure& failure, const OtherFindings& others, double max_work) {
  return Investigation(runner, supported, failure, others, max_work).run();
}

}  // namespace lockstep
