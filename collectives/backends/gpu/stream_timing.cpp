// The timing loops of StreamCommunicator, in each style of call.

#include <array>

#include "collectives/backends/gpu/stream_communicator.hpp"

namespace lockstep::gpu {
namespace {

bool is_done(const Completion& completion) { return completion.status == Completion::Status::done; }

/// The answer `unsupported` would be wrong, since it is about the call, which the target can make.
[[noreturn]] void refuse_style(const std::string& reason) {
  throw EnvironmentError("it cannot be timed with these flags: " + reason);
}

}  // namespace

Completion StreamCommunicator::execute_in(const Loop& loop, const Operation& operation) {
  const CallStyle& style = loop.style;
  if (const char* reason = why_not_in(style)) refuse_style(reason);
  const std::size_t calls = loop.calls * (style.graph_launches + 1) + style.group;
  const double time_limit = time_limit_for(operation, calls);
  const Activity::Inside inside(context_.who.activity, "calls on the GPU",
                                time_limit + seconds_to_enqueue);
  if (style.blocking != Blocking::never) {
    const Completion queued = enqueue_without_rotation(operation, loop.calls);
    return is_done(queued) ? await(time_limit) : queued;
  }

  BufferRotation rotation(operation, style);
  rotation.place_in(style.registration == Registration::none
                        ? rotation_.at_least(rotation.bytes_needed(), context_.stream)
                        : registered_memory(rotation.bytes_needed(), style.registration),
                    context_.stream);
  // The first group is not timed, because it includes the wait for the last rank to arrive. It also
  // lets the target connect and allocate, which it could not do during a capture.
  Completion queued = enqueue_turn(rotation, style.group, loop.calls);
  if (!is_done(queued)) return queued;
  const bool has_laps = loop.laps != nullptr && style.graph_launches == 0;
  const std::size_t laps = has_laps ? std::max<std::size_t>(loop.calls / style.group, 1) : 1;
  while (events_.size() <= laps) events_.emplace_back(true);
  queued = style.graph_launches > 0 ? enqueue_timed_graph(loop, rotation)
                                    : enqueue_timed_calls(loop, rotation, laps);
  if (!is_done(queued)) return queued;
  // The output of the last timed call is copied back, so that the caller checks what was timed.
  if (const Bytes last = rotation.before_last(0).output; last.data() != operation.output.data())
    context_.stream.copy(operation.output, last);
  Completion ended = await(time_limit);
  graph_.reset();
  if (ended.broke()) return ended;

  const auto launches = static_cast<double>(std::max<std::size_t>(style.graph_launches, 1));
  const std::size_t calls_in_lap = loop.calls / laps;
  for (std::size_t lap = 0; loop.laps != nullptr && lap < laps; ++lap) {
    const double seconds = events_[lap + 1].seconds_since(events_[lap]) / launches;
    loop.laps->insert(loop.laps->end(), calls_in_lap, seconds / static_cast<double>(calls_in_lap));
  }
  return {.seconds = events_[laps].seconds_since(events_[0]) / launches};
}

const char* StreamCommunicator::why_not_in(const CallStyle& style) const {
  const bool blocks = style.blocking != Blocking::never;
  if (style.graph_launches > 0) {
    if (blocks) return "a CUDA graph cannot hold calls that the host waits for";
    if (const char* reason = why_no_graphs()) return reason;
  }
  if (style.registration == Registration::none) return nullptr;
  // The copies into the registered memory and out of it would be timed with the call.
  if (blocks) return "calls that the host waits for cannot use registered buffers";
  return why_no_registration(style.registration);
}

Completion StreamCommunicator::enqueue_group(std::span<const Operation> operations) {
  for (const Operation& operation : operations) {
    if (Completion queued = enqueue(operation); !is_done(queued)) return queued;
  }
  return {};
}

Completion StreamCommunicator::enqueue_without_rotation(const Operation& operation,
                                                        std::size_t calls) {
  if (calls == 1) return enqueue(operation);
  // The calls of a group may run at the same time, so only the last gets the output that is
  // checked.
  Operation other = operation;
  if (!operation.in_place) {
    const std::size_t offset = misalignment_of(operation.output.data());
    other.output =
        rotation_.at_least(offset + operation.output.size(), context_.stream).subspan(offset);
  }
  group_.assign(calls - 1, other);
  group_.push_back(operation);
  return enqueue_group(group_);
}

/// Queues one group of `calls` calls, which `calls_after` more will follow.
Completion StreamCommunicator::enqueue_turn(const BufferRotation& rotation, std::size_t calls,
                                            std::size_t calls_after) {
  if (calls == 1) return enqueue(rotation.before_last(calls_after));
  group_.clear();
  while (calls-- > 0) group_.push_back(rotation.before_last(calls_after + calls));
  return enqueue_group(group_);
}

/// Queues the loop's calls. Unless `laps` is 0, events mark their start and the end of each lap.
Completion StreamCommunicator::enqueue_timed_calls(const Loop& loop, const BufferRotation& rotation,
                                                   std::size_t laps) {
  std::size_t marked = 0;
  for (std::size_t left = loop.calls; left > 0;) {
    if (marked < laps) context_.stream.record(events_[marked++]);
    const std::size_t calls = std::min(left, loop.style.group);
    left -= calls;
    if (Completion queued = enqueue_turn(rotation, calls, left); !is_done(queued)) return queued;
  }
  while (laps > 0 && marked <= laps) context_.stream.record(events_[marked++]);
  return {};
}

Completion StreamCommunicator::enqueue_timed_graph(const Loop& loop,
                                                   const BufferRotation& rotation) {
  const Capture captured = capture([&] { return enqueue_timed_calls(loop, rotation, 0); });
  if (captured.completion.broke() && !captured.refused_by_cuda) return captured.completion;
  if (captured.completion.declined()) refuse_style("it declines calls during a capture");
  if (!graph_) refuse_style("it " + captured.completion.error);
  // This barrier keeps a rank's deadline from running while another is still making its graph.
  context_.gather(0);

  // The first launch is not timed, because it also sends the graph to the GPU.
  Completion queued = launch_graph();
  // What is checked afterwards must have been written by the launches that are timed.
  const Operation last = rotation.before_last(0);
  if (!last.in_place && has_output(last.collective, rank(), last.root))
    context_.stream.fill(last.output, std::array{std::byte{0x5a}});
  context_.stream.record(events_[0]);
  for (std::size_t i = 0; i < loop.style.graph_launches && is_done(queued); ++i)
    queued = launch_graph();
  context_.stream.record(events_[1]);
  return queued;
}

}  // namespace lockstep::gpu
