#include "properties/observe/observer.hpp"

#include <array>
#include <cfenv>
#include <thread>

#include <fmt/core.h>

#include "collectives/support/random.hpp"
#include "properties/observe/changed_answer.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

/// Delays apply only to the first repetitions of a call, or a long run would take minutes.
constexpr std::size_t max_delayed_repetitions = 40;
constexpr std::size_t max_captured_bytes = 32 << 20;

/// A library built with -ffast-math makes the whole process flush subnormals. The target keeps its
/// own floating-point modes, and for as long as this lives the oracle gets the standard ones.
class StandardArithmetic {
 public:
  StandardArithmetic() { enter(); }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { std::fesetenv(&targets_); }

  template <class Run>
  Completion run_target(Run run) {
    std::fesetenv(&targets_);
    Completion completion = run();
    enter();
    return completion;
  }

 private:
  void enter() {
    std::fegetenv(&targets_);
    std::fesetenv(FE_DFL_ENV);
  }

  std::fenv_t targets_{};
};

/// Returns the symptoms that the backend has reported. The caller puts the rank before each
/// message.
std::vector<Symptom> symptoms_in(const Completion& completion) {
  using enum Completion::Status;
  std::vector<Symptom> symptoms;
  if (completion.broke()) {
    const Cause cause = completion.status == timed_out ? Cause::hang
                        : completion.status == faulted ? Cause::illegal_access
                                                       : Cause::error_returned;
    symptoms.push_back({.cause = cause,
                        .message = printable(completion.error),
                        .error_kind = printable(completion.error_kind)});
  }
  for (const ProtocolError& error : completion.protocol_errors) {
    symptoms.push_back({.cause = error.cause,
                        .message = printable(error.message),
                        .severity = error.warning ? Severity::warning : Severity::violation,
                        .needs_restart = error.needs_restart});
  }
  return symptoms;
}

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

}  // namespace

/// One execution of one call. It lays out the buffers, runs the target, and checks what it did.
class Observer::Execution {
 public:
  Execution(Observer& observer, const Case& tried, Communicator& world, Observation& seen)
      : observer_(observer),
        case_(tried),
        moment_(observer.moment()),
        call_(tried.calls[moment_.call]),
        world_rank_(world.rank()),
        member_(call_.group, tried.ranks, world_rank_),
        check_(call_, moment_.repetition, member_, world.capabilities().allowed_error),
        memory_(world.memory()),
        seen_(seen) {}

  // Both return false if the case cannot go on.
  bool rehearse(const Rehearsal& rehearsal) {
    const Operation operation = prepare();
    const Completion completion = arithmetic_.run_target([&] { return rehearsal(operation); });
    if (!can_go_on(completion)) return false;
    if (completion.status == Completion::Status::done && !call_.in_place) check_output();
    return true;
  }

  bool run(Communicator& communicator, bool capture) {
    const Operation operation = prepare();
    const bool is_read_only = call_.layout.read_only_input && !call_.in_place;
    if (is_read_only) observer_.input_.set_read_only(true);
    if (call_.late_rank == world_rank_ && moment_.repetition < max_delayed_repetitions) {
      std::this_thread::sleep_for(std::chrono::microseconds(call_.late_microseconds));
    }
    const Completion completion =
        arithmetic_.run_target([&] { return communicator.run(operation); });
    if (is_read_only) observer_.input_.set_read_only(false);
    if (!can_go_on(completion)) return false;

    check_input();
    record(completion);
    seen_.digests.push_back(completion.status == Completion::Status::done ? check_output() : 0);
    if (capture && moment_.repetition + 1 == call_.repeat) {
      const std::size_t room = max_captured_bytes / case_.calls.size() / 8 * 8;
      const ConstBytes kept = memory_.view(output_.first(std::min(output_.size(), room)));
      seen_.outputs.emplace_back(reinterpret_cast<const char*>(kept.data()), kept.size());
    }
    // The caller may reuse both buffers at once. A peer that still reads them now gets rubbish.
    overwrite(output_);
    check_guard(observer_.output_, "output");
    if (!call_.in_place) check_guard(observer_.input_, "input");
    return true;
  }

 private:
  void overwrite(Bytes buffer) {
    constexpr std::size_t max_bytes = 256 << 10;
    memory_.fill(buffer.first(std::min(buffer.size(), max_bytes)), std::array{std::byte{0x5a}});
  }

  /// Reports what the completion shows, and returns whether the buffers can still be read. After a
  /// failure on a GPU they cannot.
  bool can_go_on(const Completion& completion) {
    for (Symptom& symptom : symptoms_in(completion)) report(std::move(symptom));
    note_answer(completion);
    return !completion.broke() ||
           (completion.status == Completion::Status::failed && &memory_ == &host_memory());
  }

  void note_answer(const Completion& completion) {
    // An empty call may return before it looks at its type, or sets anything up.
    const bool done = completion.status == Completion::Status::done && call_.count > 0;
    if (done) observer_.started_ = true;
    if (!done && !completion.declined()) return;
    const Op op = effective_op(call_.collective, call_.op);
    const bool declined_first =
        observer_.answers_.try_emplace({call_.collective, call_.type, op, member_.size}, !done)
            .first->second;
    if (declined_first == done)
      report({Cause::declined_but_supported, describe_changed_answer(call_, !done)});
  }

  Operation prepare() {
    const std::size_t size = size_of(call_.type.dtype);
    const Layout& layout = call_.layout;
    const std::size_t input_bytes = input_count(call_.collective, call_.count, member_.size) * size;
    const std::size_t output_bytes =
        output_count(call_.collective, call_.count, member_.size) * size;
    output_ = observer_.output_.place(call_.in_place ? call_.bytes(member_.size) : output_bytes,
                                      layout.edge, layout.output_offset * size, memory_);
    if (call_.in_place) {
      const std::size_t own_chunk = static_cast<std::size_t>(member_.rank) * call_.count * size;
      input_ = output_.subspan(output_bytes > input_bytes ? own_chunk : 0, input_bytes);
      output_ = output_.subspan(input_bytes > output_bytes ? own_chunk : 0, output_bytes);
    } else {
      input_ =
          observer_.input_.place(input_bytes, layout.edge, layout.input_offset * size, memory_);
    }
    if (!call_.in_place || output_bytes > input_bytes) {
      memory_.fill(output_, std::array{check_.inputs().poison()});
    }
    check_.inputs().fill(member_.rank, input_, memory_);

    const bool delays = case_.delays && moment_.repetition < max_delayed_repetitions;
    return {call_.collective,
            call_.type,
            call_.op,
            call_.count,
            call_.root % member_.size,
            call_.in_place,
            input_,
            output_,
            {case_.strict, delays, Random(call_.seed, seen_.digests.size()).next()},
            {},
            graph_step()};
  }

  /// Every repetition of a call gets the same addresses from `prepare`, as a replay needs.
  GraphStep graph_step() const {
    if (!call_.graph || moment_.repetition == 0) return GraphStep::none;
    return moment_.repetition == 1 ? GraphStep::capture : GraphStep::replay;
  }

  void report(Symptom symptom) {
    for (const Symptom& known : seen_.symptoms) {
      if (alike(known, symptom)) return;
    }
    symptom.message = fmt::format("rank {} {}", member_.rank, symptom.message);
    symptom.moment = moment_;
    seen_.symptoms.push_back(std::move(symptom));
  }

  void check_input() {
    if (call_.in_place) return;
    if (const auto element = check_.inputs().first_change(member_.rank, input_, memory_)) {
      report({Cause::input_changed, fmt::format("changed its input, from element {}", *element)});
    }
    overwrite(input_);
  }

  void check_guard(const GuardedBuffer& buffer, std::string_view name) {
    if (const auto offset = buffer.damage()) {
      report({Cause::out_of_bounds, "wrote " + describe_place(*offset, buffer.size(), name)});
    }
  }

  void record(const Completion& completion) {
    if (completion.status == Completion::Status::unsupported &&
        !contains(seen_.unsupported, moment_.call)) {
      seen_.unsupported.push_back(moment_.call);
    }
    if (!completion.sent) seen_.sent.reset();
    if (!completion.claimed) seen_.claimed.reset();
    if (seen_.claimed) *seen_.claimed += *completion.claimed;
    if (completion.message_counts.empty()) seen_.message_counts.clear();
    for (int peer = 0; peer < member_.size; ++peer) {
      const auto theirs = static_cast<std::size_t>(peer);
      const auto ours = static_cast<std::size_t>(member_.world_rank(peer));
      if (seen_.sent) (*seen_.sent)[ours] += (*completion.sent)[theirs];
      if (seen_.message_counts.empty()) continue;
      seen_.message_counts[ours].first += completion.message_counts[theirs].first;
      seen_.message_counts[ours].second += completion.message_counts[theirs].second;
    }
  }

  std::uint64_t check_output() {
    OutputCheck::Result result = check_.check(output_, memory_);
    result.wrong.moment = result.tolerated.moment = moment_;
    if (seen_.wrong.count == 0) seen_.wrong = std::move(result.wrong);
    if (seen_.tolerated.count == 0) seen_.tolerated = std::move(result.tolerated);
    seen_.bounded = seen_.bounded || result.bounded;
    return result.digest;
  }

  StandardArithmetic arithmetic_;
  Observer& observer_;
  const Case& case_;
  Moment moment_;
  const Call& call_;
  int world_rank_;
  Membership member_;
  OutputCheck check_;
  Memory& memory_;
  Observation& seen_;
  Bytes input_;
  Bytes output_;
};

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
  for (std::size_t index = 0; index < tried.calls.size(); ++index) {
    const Call& call = tried.calls[index];
    for (std::size_t repetition = 0; repetition < call.repeat; ++repetition) {
      call_ = index;
      repetition_ = repetition;
      Execution execution(*this, tried, world, seen);
      if ((rehearsal && !execution.rehearse(rehearsal)) ||
          !execution.run(call.group == Group::world ? world : *groups[call.group], capture)) {
        return seen;
      }
      ++progress_;
    }
  }
  return seen;
}

Observation Observer::train(const TrainingRun& run, Communicator& world, Device& device,
                            const std::function<void(StepReport)>& on_step) {
  call_ = repetition_ = 0;
  Observation seen;
  try {
    const auto replica = make_replica_(run.job, run.settings, world, device);
    TrainingState state = run.start;
    // Each rank starts from its own random weights, as in a real job, so that only the initial
    // broadcast can make the replicas equal.
    if (world.rank() != 0)
      state.weights = random_weights(run.job.model, ~static_cast<std::uint64_t>(world.rank()));
    replica->load(state);
    started_ = true;
    std::vector<StepReport> held_back;
    while (!replica->finished()) {
      repetition_ = replica->next_step();
      if (run.timed) {
        held_back.push_back(replica->step(Detail::figures));
      } else {
        on_step(
            replica->step(run.reports_moments(repetition_) ? Detail::moments : Detail::tensors));
      }
      ++progress_;
    }
    std::for_each(held_back.begin(), held_back.end(), on_step);
  } catch (const CollectiveFailure& failure) {
    record_failure(failure, world.rank(), seen);
  }
  return seen;
}

std::optional<Observer::GuardHit> Observer::locate(const void* address) const {
  if (const auto offset = input_.locate(address)) return GuardHit{true, *offset, input_.size()};
  if (const auto offset = output_.locate(address)) return GuardHit{false, *offset, output_.size()};
  return std::nullopt;
}

}  // namespace lockstep
