#include "properties/observe/execution.hpp"

#include <array>
#include <thread>
#include <utility>

#include <fmt/core.h>

#include "collectives/support/random.hpp"
#include "properties/observe/changed_answer.hpp"

namespace lockstep {
namespace {

/// Delays apply only to the first repetitions of a call, or a long run would take minutes.
constexpr std::size_t max_delayed_repetitions = 40;
constexpr std::size_t max_captured_bytes = 32 << 20;

}  // namespace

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
                        .notes = error.notes,
                        .needs_restart = error.needs_restart});
  }
  return symptoms;
}

Observer::Execution::Execution(Observer& observer, const Case& tried, const Surroundings& around)
    : observer_(observer),
      case_(tried),
      around_(around),
      seen_(around.seen),
      moment_(observer.moment()),
      call_(tried.calls[moment_.call]),
      member_(call_.group, tried.ranks, around.world.rank()),
      check_(call_, moment_.repetition, member_, around.world.capabilities().allowed_error),
      memory_(around.world.memory()),
      guarded_input_(call_.layout.registered ? observer.registered_input_ : observer.input_),
      guarded_output_(call_.layout.registered ? observer.registered_output_ : observer.output_) {}

bool Observer::Execution::rehearse(const Rehearsal& rehearsal) {
  const Operation operation = prepare();
  const Completion completion = around_.arithmetic.run_target([&] { return rehearsal(operation); });
  if (!can_go_on(completion)) return false;
  if (completion.status == Completion::Status::done && !call_.in_place) check_output(memory_);
  return true;
}

bool Observer::Execution::run(Communicator& communicator) {
  const Operation operation = prepare();
  const bool is_read_only = call_.layout.read_only_input && !call_.in_place;
  if (is_read_only) guarded_input_.set_read_only(true);
  if (call_.late_rank == around_.world.rank() && moment_.repetition < max_delayed_repetitions) {
    std::this_thread::sleep_for(std::chrono::microseconds(call_.late_microseconds));
  }
  const Completion completion =
      around_.arithmetic.run_target([&] { return communicator.run(operation); });
  if (is_read_only) guarded_input_.set_read_only(false);
  if (!can_go_on(completion)) return false;

  record(completion);
  check_input(memory_);
  check_unused_output(memory_);
  if (!call_.in_place) overwrite(input_);
  check_result(memory_);
  overwrite(output_);
  check_guard(guarded_output_, "output");
  if (!call_.in_place) check_guard(guarded_input_, "input");
  return true;
}

bool Observer::Execution::queue() {
  Operation operation = prepare();
  operation.only_queue = true;
  const Completion completion =
      around_.arithmetic.run_target([&] { return around_.world.run(operation); });
  if (!can_go_on(completion)) return false;

  record(completion);
  BatchBuffers& buffers = *observer_.batch_buffers_;
  if (call_.in_place && keeps_input()) input_ = buffers.fetch(input_);
  // The output is taken first, so that work which the target has left on another stream gets as
  // little time as possible.
  overwrite(std::exchange(output_, buffers.fetch(output_)));
  if (!call_.in_place) overwrite(std::exchange(input_, buffers.fetch(input_)));
  return true;
}

bool Observer::Execution::wait() {
  const Completion completion = around_.world.finish_queued();
  return !completion.broke() || can_go_on(completion);
}

void Observer::Execution::check_copies() {
  check_input(host_memory());
  check_unused_output(host_memory());
  check_result(host_memory());
}

Operation Observer::Execution::prepare() {
  const std::size_t size = size_of(call_.type.dtype);
  const std::size_t input_bytes = input_count(call_.collective, call_.count, member_.size) * size;
  const std::size_t output_bytes = output_count(call_.collective, call_.count, member_.size) * size;
  output_ = place(false, call_.in_place ? call_.bytes(member_.size) : output_bytes);
  if (call_.in_place) {
    const std::size_t own_chunk = static_cast<std::size_t>(member_.rank) * call_.count * size;
    input_ = output_.subspan(output_bytes > input_bytes ? own_chunk : 0, input_bytes);
    output_ = output_.subspan(input_bytes > output_bytes ? own_chunk : 0, output_bytes);
  } else {
    input_ = place(true, input_bytes);
  }
  if (!call_.in_place || output_bytes > input_bytes) {
    memory_.fill(output_, std::array{check_.inputs().poison()});
  }
  write_input();

  const Layout& layout = call_.layout;
  const bool delays = case_.delays && moment_.repetition < max_delayed_repetitions;
  return {call_.collective,
          call_.type,
          call_.op,
          call_.count,
          root(),
          call_.in_place,
          input_,
          output_,
          {case_.strict, delays, Random(call_.seed, seen_.digests.size()).next(),
           moment_.repetition < max_watched_repetitions},
          {},
          graph_step(),
          false,
          {layout.edge == Edge::back, layout.input_offset, layout.output_offset, layout.stride,
           layout.buckets},
          layout.in_flight,
          layout.registered};
}

Bytes Observer::Execution::place(bool is_input, std::size_t bytes) {
  const Layout& layout = call_.layout;
  const std::size_t gap =
      (is_input ? layout.input_offset : layout.output_offset) * size_of(call_.type.dtype);
  RegisteredAllocator allocator;
  // Any other target declines the call, and so needs no such memory.
  if (layout.registered && around_.world.capabilities().shares_buffers)
    allocator = [this](std::size_t size) { return around_.world.allocate_registered(size); };
  if (!observer_.batch_buffers_)
    return (is_input ? guarded_input_ : guarded_output_)
        .place(bytes, layout.edge, gap, memory_, allocator);
  const char* name = is_input ? "the input" : call_.in_place ? "the in-place buffer" : "the output";
  return observer_.batch_buffers_->place(name, bytes, layout.edge, gap, memory_, allocator);
}

void Observer::Execution::write_input() {
  if (!observer_.batch_buffers_) return check_.inputs().fill(member_.rank, input_, memory_);
  const Bytes on_host = observer_.batch_buffers_->pinned(input_.size());
  check_.inputs().fill(member_.rank, on_host);
  observer_.simulated_->queue_copy(input_, on_host);
}

/// Every repetition of a call gets the same addresses from `prepare`, as a replay needs.
GraphStep Observer::Execution::graph_step() const {
  if (!call_.graph || moment_.repetition == 0) return GraphStep::none;
  return moment_.repetition == 1 ? GraphStep::capture : GraphStep::replay;
}

/// The caller may reuse both buffers at once. A peer that still reads them now gets rubbish.
void Observer::Execution::overwrite(Bytes buffer) {
  constexpr std::size_t max_bytes = 256 << 10;
  memory_.fill(buffer.first(std::min(buffer.size(), max_bytes)), std::array{std::byte{0x5a}});
}

/// Reports what the completion shows, and returns whether the buffers can still be read. After a
/// failure on a GPU they cannot.
bool Observer::Execution::can_go_on(const Completion& completion) {
  for (Symptom& symptom : symptoms_in(completion)) report(std::move(symptom));
  note_answer(completion);
  seen_.behaviour |= completion.behaviour;
  return !completion.broke() ||
         (completion.status == Completion::Status::failed && &memory_ == &host_memory());
}

void Observer::Execution::note_answer(const Completion& completion) {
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

void Observer::Execution::record_pattern_and_growth(const Completion& completion) {
  observer_.growth_.add(moment_.repetition, completion.growth);
  if (moment_.repetition + 1 < call_.repeat) return;
  seen_.growing = observer_.growth_.growing();
  for (Symptom& leak : observer_.growth_.leaks()) report(std::move(leak));
  seen_.pattern = completion.pattern;
  if (completion.pattern || !completion.sent) return;
  Pattern& pattern = seen_.pattern.emplace();
  for (int peer = 0; const Flow& flow : *completion.sent) {
    if (flow.messages > 0) pattern.add("send", peer, flow.messages);
    ++peer;
  }
}

void Observer::Execution::record(const Completion& completion) {
  is_done_ = completion.status == Completion::Status::done;
  if (completion.status == Completion::Status::unsupported &&
      !contains(seen_.unsupported, moment_.call)) {
    seen_.unsupported.push_back(moment_.call);
  }
  record_pattern_and_growth(completion);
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

void Observer::Execution::report(Symptom symptom) {
  for (const Symptom& known : seen_.symptoms) {
    if (alike(known, symptom)) return;
  }
  symptom.message = fmt::format("rank {} {}", member_.rank, symptom.message);
  symptom.moment = moment_;
  seen_.symptoms.push_back(std::move(symptom));
}

bool Observer::Execution::keeps_input() const {
  return !call_.in_place || keeps_input_in_place(call_.collective, member_.rank, root());
}

/// Cuts out this rank's chunk if the other buffer lies there. Each part comes with the index of its
/// first element.
std::vector<std::pair<std::size_t, ConstBytes>> Observer::Execution::parts_of_its_own(
    ConstBytes buffer) const {
  if (!call_.in_place || input_.size() == output_.size() ||
      buffer.size() < std::max(input_.size(), output_.size()))
    return {{0, buffer}};
  const std::size_t size = size_of(call_.type.dtype);
  const std::size_t start = static_cast<std::size_t>(member_.rank) * call_.count;
  const std::size_t end = start + call_.count;
  return {{0, buffer.first(start * size)}, {end, buffer.subspan(end * size)}};
}

void Observer::Execution::check_input(Memory& memory) {
  if (!keeps_input()) return;
  for (const auto& [first, part] : parts_of_its_own(input_)) {
    if (const auto element = check_.inputs().first_change(member_.rank, part, memory, first))
      return report(
          {Cause::input_changed, fmt::format("changed its input, from element {}", *element)});
  }
}

/// Callers pass a null pointer or a buffer of other data where a rank gets no output.
void Observer::Execution::check_unused_output(Memory& memory) {
  const bool is_all_input = call_.in_place && input_.size() == output_.size();
  if (has_output(call_.collective, member_.rank, root()) || is_all_input) return;
  for (const auto& [first, part] : parts_of_its_own(output_)) {
    if (const auto element = check_.inputs().first_unpoisoned(part, memory)) {
      return report({Cause::wrote_unused_output,
                     fmt::format("wrote element {} of its output, though only the root has one",
                                 first + *element)});
    }
  }
}

void Observer::Execution::check_result(Memory& memory) {
  seen_.digests.push_back(is_done_ ? check_output(memory) : 0);
  if (!around_.capture || moment_.repetition + 1 < call_.repeat) return;
  const std::size_t room = max_captured_bytes / case_.calls.size() / 8 * 8;
  const ConstBytes kept = memory.view(output_.first(std::min(output_.size(), room)));
  seen_.outputs.emplace_back(reinterpret_cast<const char*>(kept.data()), kept.size());
}

std::uint64_t Observer::Execution::check_output(Memory& memory) {
  OutputCheck::Result result = check_.check(output_, memory);
  result.wrong.moment = result.tolerated.moment = moment_;
  if (seen_.wrong.count == 0) seen_.wrong = std::move(result.wrong);
  if (seen_.tolerated.count == 0) seen_.tolerated = std::move(result.tolerated);
  seen_.bounded = seen_.bounded || result.bounded;
  if (call_.is_lossy()) {
    seen_.errors.resize(std::max(seen_.errors.size(), moment_.call + 1));
    seen_.errors[moment_.call] += result.errors;
  }
  return result.digest;
}

void Observer::Execution::check_guard(const GuardedBuffer& buffer, std::string_view name) {
  if (const auto offset = buffer.damage()) {
    report({Cause::out_of_bounds, "wrote " + describe_place(*offset, buffer.size(), name)});
  }
}

}  // namespace lockstep
