#include "properties/observe/observer.hpp"

#include <deque>

#include <fmt/core.h>

#include "properties/observe/execution.hpp"
#include "properties/observe/sums_from_means.hpp"

namespace lockstep {
namespace {

/// Records why a collective call ended a training run.
void record_failure(const CollectiveFailure& failure, int rank, Observation& seen) {
  const Completion& completion = failure.completion;
  seen.symptoms = symptoms_in(completion);
  if (completion.declined() && failure.done_before) {
    seen.symptoms.push_back(
        {Cause::declined_but_supported, "declined as unsupported, though it has done such a call"});
  } else if (completion.status == Completion::Status::unsupported) {
    seen.unsupported.push_back(0);
    seen.refusal = failure.what() + (completion.error.empty() ? "" : ": " + completion.error);
  }
  for (Symptom& symptom : seen.symptoms) {
    symptom.message = fmt::format("rank {}: {}: {}", rank, failure.what(), symptom.message);
    symptom.needs_restart = true;  // The other ranks may be left in a call.
  }
}

void add_report(sim::Report& total, const sim::Report& more) {
  total.incidents.insert(total.incidents.end(), more.incidents.begin(), more.incidents.end());
  total.launches.insert(total.launches.end(), more.launches.begin(), more.launches.end());
  total.thread_instructions += more.thread_instructions;
  total.work += more.work;
}

}  // namespace

std::unique_ptr<Replica> make_reference_replica(const Job& job, const Settings& settings,
                                                Communicator& world, Device& device) {
  return std::make_unique<Replica>(job, settings, world, device);
}

Observation Observer::observe(const Case& tried, Communicator& world, bool capture,
                              const Rehearsal& rehearsal) {
  call_ = repetition_ = 0;
  answers_.clear();
  // Splitting is a barrier, so it is done before the first call. Each case gets new communicators,
  // which exposes a target that caches something under the handle of a freed one.
  std::map<Group, std::unique_ptr<Communicator>> groups;
  for (const Call& call : tried.calls) {
    if (call.group == Group::world || groups.contains(call.group)) continue;
    const Membership member(call.group, tried.ranks, world.rank());
    groups[call.group] = world.split(member.colour, member.rank);
  }

  const auto ranks = static_cast<std::size_t>(tried.ranks);
  Observation seen{.sent = Traffic(ranks), .claimed = Flow{}};
  seen.message_counts.resize(ranks);
  StandardArithmetic arithmetic;
  if (simulated_ != nullptr) {
    for (std::size_t first = 0; first < tried.calls.size(); first = call_ + 1) {
      if (!observe_batch(tried, first, {world, arithmetic, seen, capture})) break;
    }
    return seen;
  }
  for (std::size_t index = 0; index < tried.calls.size(); ++index) {
    const Call& call = tried.calls[index];
    for (std::size_t repetition = 0; repetition < call.repeat; ++repetition) {
      call_ = index;
      repetition_ = repetition;
      Execution execution(*this, tried, {world, arithmetic, seen, capture});
      if ((rehearsal && !execution.rehearse(rehearsal)) ||
          !execution.run(call.group == Group::world ? world : *groups[call.group])) {
        return seen;
      }
      ++progress_;
    }
  }
  return seen;
}

/// The host waits for nothing within a batch, so that one rank can get a call ahead of another.
/// Nor does it meet the other ranks, which would hide a race between `create` and the first call.
bool Observer::observe_batch(const Case& tried, std::size_t first, const Surroundings& around) {
  const Call& leader = tried.calls[first];
  simulated_->restart({.seed = leader.machine_seed, .dropped = leader.dropped});
  batch_buffers_->begin_batch();
  std::deque<Execution> executions;
  for (std::size_t index = first; index < tried.calls.size(); ++index) {
    const Call& call = tried.calls[index];
    if (call.machine_seed != leader.machine_seed || call.dropped != leader.dropped) break;
    for (std::size_t repetition = 0; repetition < call.repeat; ++repetition) {
      call_ = index;
      repetition_ = repetition;
      if (!executions.emplace_back(*this, tried, around).queue()) return false;
      ++progress_;
    }
  }
  if (!executions.back().wait()) return false;
  add_report(around.seen.simulation, simulated_->finish());
  for (Execution& execution : executions) {
    execution.check_copies();
    ++progress_;
  }
  return true;
}

void Observer::simulate_on(SimulatedGpu& gpu) {
  simulated_ = &gpu;
  batch_buffers_.emplace(gpu);
}

Observation Observer::train(const TrainingRun& run, Communicator& world, Device& device,
                            const std::function<void(StepReport)>& on_step) {
  call_ = repetition_ = 0;
  Observation seen;
  if (simulated_ != nullptr) simulated_->restart({.seed = run.machine_seed});
  const bool is_hook = world.capabilities().gradient_hook;
  SumsFromMeans sums(world);
  try {
    const auto replica = make_replica_(run.job, run.settings, is_hook ? sums : world, device);
    TrainingState state = run.start;
    // Each rank starts from its own random weights, as in a real job, so that only the initial
    // broadcast can make the replicas equal.
    if (world.rank() != 0)
      state.weights = random_weights(run.job.model, ~static_cast<std::uint64_t>(world.rank()));
    const bool only_gradients = is_hook || run.settings.lossy.has_value();
    if (only_gradients) replica->bypass_compression(side_channel_);
    replica->load(state);
    // Such a target may not be called until the first step.
    if (!only_gradients) started_ = true;
    std::vector<StepReport> held_back;
    while (!replica->finished()) {
      repetition_ = replica->next_step();
      // The channel is busy while the last step is judged, and that wait must not be timed.
      if (only_gradients) side_channel_("step");
      if (run.timed) {
        held_back.push_back(replica->step(Detail::figures));
      } else {
        on_step(
            replica->step(run.reports_moments(repetition_) ? Detail::moments : Detail::tensors));
      }
      started_ = true;
      ++progress_;
    }
    std::for_each(held_back.begin(), held_back.end(), on_step);
  } catch (const CollectiveFailure& failure) {
    record_failure(failure, world.rank(), seen);
  }
  if (simulated_ != nullptr && seen.symptoms.empty()) seen.simulation = simulated_->finish();
  return seen;
}

std::optional<Observer::GuardHit> Observer::locate(const void* address) const {
  if (const auto offset = input_.locate(address)) return GuardHit{true, *offset, input_.size()};
  if (const auto offset = output_.locate(address)) return GuardHit{false, *offset, output_.size()};
  return std::nullopt;
}

}  // namespace lockstep
