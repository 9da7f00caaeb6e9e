#pragma once

#include "simulator/runtime/call.hpp"

// CUDA's rules for a stream that is being captured. Each function throws the error that CUDA gives,
// and invalidates the captures that the call has spoilt.
namespace lockstep::sim {

[[noreturn]] void spoil(Capture& capture, cudaError_t error);

/// Returns the captures that a use of this stream would wait for, if it is the legacy stream.
std::vector<Capture*> captures_blocking(const Call& call, const Stream& stream);
/// For a call that queues work on the stream.
void check_usable(const Call& call, const Stream& stream);
/// For a call that waits for the stream, or does something else to it that no graph can hold.
void check_not_capturing(const Call& call, const Stream& stream);
/// For a call that waits for a whole GPU.
void check_no_stream_captures(const Call& call, int gpu);
/// For a call that CUDA calls potentially unsafe, such as cudaMalloc. The capture modes decide.
void check_safe(const Call& call);

/// Adds a node behind the stream's others.
void capture(Stream& stream, Operation operation);
/// Makes the stream wait for an event that was recorded in a capture, and so join that capture.
void follow_captured_event(const Call& call, Stream& stream, const Event& event);

void begin_capture(Call& call, Stream& stream, cudaStreamCaptureMode mode);
cudaGraph_t end_capture(Call& call, Stream& stream);

}  // namespace lockstep::sim
