// Events. An event stands for the marker that was queued when it was last recorded.

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// Returns the event's marker, if it has ever been recorded.
std::vector<Ticket> marker_of(Call& call, const Event& event) {
  const auto ticket = event.is_shared() ? call.block(ReadEvent{event.id}).ticket : event.ticket;
  return ticket ? std::vector{*ticket} : std::vector<Ticket>{};
}

/// Returns an event for which the host may wait.
std::shared_ptr<Event> real_event(const Call& call, cudaEvent_t handle) {
  std::shared_ptr<Event> event = call.process.events.at(handle);
  if (const auto capture = event->capture.lock()) spoil(*capture, cudaErrorCapturedEvent);
  require(!event->is_captured);
  check_safe(call);
  return event;
}

void refuse_external_events(const Stream& stream, unsigned flags) {
  require(flags <= 1);
  if (flags == 0) return;
  require(stream.capture != nullptr, cudaErrorIllegalState);
  Call::refuse("an external event in a capture", "record it, or wait for it, outside the graph");
}

std::uint64_t time_of(Call& call, cudaEvent_t handle) {
  const std::shared_ptr<Event> event = real_event(call, handle);
  require(event->is_timed() && event->ticket, cudaErrorInvalidResourceHandle);
  poll(call, {*event->ticket});
  const std::optional<std::uint64_t> time = call.block(ReadEvent{event->id}).nanoseconds;
  require(time.has_value(), cudaErrorNotReady);
  return *time;
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* handle, unsigned flags) {
  return on_machine([&](Call& call) {
    const Event event{unique_id(call.host(), call.process.events_made++), call.thread.gpu, flags};
    require(flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess) &&
            !(event.is_shared() && event.is_timed()));
    out(handle) = call.process.events.add(std::make_shared<Event>(event));
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* handle) {
  return cudaEventCreateWithFlags(handle, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Event> event = call.process.events.remove(handle);
    if (event->is_timed() && event->ticket) call.tell(NoteEvent{event->id});
  });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream_handle,
                                     unsigned flags) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Event> event = call.process.events.at(handle);
    Stream& stream = stream_of(call, stream_handle);
    require(event->gpu == stream.gpu, cudaErrorInvalidResourceHandle);
    check_usable(call, stream);
    refuse_external_events(stream, flags);
    event->is_captured = stream.capture != nullptr;
    event->capture = stream.capture;
    event->nodes = stream.captured_tail;
    if (event->is_captured) return;
    event->ticket = enqueue(call, stream, Marker{});
    if (event->is_timed() || event->is_shared()) call.tell(NoteEvent{event->id, event->ticket});
    // Another process may hear of this by any means, and must then find it recorded.
    if (event->is_shared()) call.block(Wait{call.name});
  });
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  return cudaEventRecordWithFlags(handle, stream, cudaEventRecordDefault);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream_handle, cudaEvent_t handle, unsigned flags) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Event> event = call.process.events.at(handle);
    Stream& stream = stream_of(call, stream_handle);
    check_usable(call, stream);
    refuse_external_events(stream, flags);
    if (event->is_captured) return follow_captured_event(call, stream, *event);
    std::vector<Ticket> marker = marker_of(call, *event);
    if (marker.empty()) return;
    if (stream.capture) spoil(*stream.capture, cudaErrorStreamCaptureIsolation);
    enqueue(call, stream, Marker{}, std::move(marker));
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  return on_machine(
      [&](Call& call) { wait_for(call, marker_of(call, *real_event(call, handle))); });
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return on_machine([&](Call& call) { poll(call, marker_of(call, *real_event(call, handle))); });
}

/// The time is the machine's own, and measures nothing.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return on_machine([&](Call& call) {
    const std::uint64_t began = time_of(call, start);
    const auto elapsed = static_cast<std::int64_t>(time_of(call, end) - began);
    out(milliseconds) = static_cast<float>(elapsed) * 1e-6F;
  });
}

}  // extern "C"
}  // namespace lockstep::sim
