#include "simulator/runtime/captures.hpp"

#include <algorithm>

namespace lockstep::sim {
namespace {

void spoil_all(const std::vector<Capture*>& captures, cudaError_t error) {
  for (Capture* capture : captures) capture->is_invalid = true;
  require(captures.empty(), error);
}

/// Whether every node comes before the end of the stream that began the capture.
bool is_joined(const Capture& capture) {
  const std::vector<Node>& nodes = capture.graph->nodes;
  std::vector<bool> reached(nodes.size());
  for (const std::size_t node : capture.origin->captured_tail) reached[node] = true;
  for (std::size_t node = nodes.size(); node-- > 0;) {
    if (!reached[node]) return false;
    for (const std::size_t earlier : nodes[node].after) reached[earlier] = true;
  }
  return true;
}

}  // namespace

void spoil(Capture& capture, cudaError_t error) {
  capture.is_invalid = true;
  throw CudaError{error};
}

std::vector<Capture*> captures_blocking(const Call& call, const Stream& stream) {
  std::vector<Capture*> captures;
  if (stream.kind != Stream::Kind::legacy) return captures;
  for (const Stream& other : call.process.streams) {
    if (other.capture && other.gpu == stream.gpu && other.kind == Stream::Kind::blocking)
      captures.push_back(other.capture.get());
  }
  return captures;
}

void check_usable(const Call& call, const Stream& stream) {
  spoil_all(captures_blocking(call, stream), cudaErrorStreamCaptureImplicit);
  require(!stream.capture || !stream.capture->is_invalid, cudaErrorStreamCaptureInvalidated);
}

void check_not_capturing(const Call& call, const Stream& stream) {
  if (stream.capture) spoil(*stream.capture, cudaErrorStreamCaptureUnsupported);
  check_usable(call, stream);
}

void check_no_stream_captures(const Call& call, int gpu) {
  std::vector<Capture*> captures;
  for (const Stream& stream : call.process.streams) {
    if (stream.capture && stream.gpu == gpu) captures.push_back(stream.capture.get());
  }
  spoil_all(captures, cudaErrorStreamCaptureUnsupported);
}

void check_safe(const Call& call) {
  const cudaStreamCaptureMode own_mode = call.thread.capture_mode;
  if (own_mode == cudaStreamCaptureModeRelaxed) return;
  std::vector<Capture*> captures;
  for (const std::shared_ptr<Capture>& capture : call.process.captures) {
    const bool forbids = capture->thread == std::this_thread::get_id()
                             ? capture->mode != cudaStreamCaptureModeRelaxed
                             : capture->mode == cudaStreamCaptureModeGlobal &&
                                   own_mode == cudaStreamCaptureModeGlobal;
    if (forbids) captures.push_back(capture.get());
  }
  spoil_all(captures, cudaErrorStreamCaptureUnsupported);
}

void capture(Stream& stream, Operation operation) {
  std::vector<Node>& nodes = stream.capture->graph->nodes;
  nodes.push_back({std::move(operation), stream.captured_tail});
  stream.captured_tail = {nodes.size() - 1};
}

void follow_captured_event(const Call& call, Stream& stream, const Event& event) {
  const std::shared_ptr<Capture> capture = event.capture.lock();
  require(capture != nullptr);
  if (stream.kind == Stream::Kind::legacy) spoil(*capture, cudaErrorStreamCaptureImplicit);
  if (stream.capture && stream.capture != capture)
    spoil_all({stream.capture.get(), capture.get()}, cudaErrorStreamCaptureMerge);
  stream.capture = capture;
  check_usable(call, stream);
  for (const std::size_t node : event.nodes) {
    if (std::ranges::count(stream.captured_tail, node) == 0) stream.captured_tail.push_back(node);
  }
}

void begin_capture(Call& call, Stream& stream, cudaStreamCaptureMode mode) {
  require(stream.kind != Stream::Kind::legacy, cudaErrorStreamCaptureUnsupported);
  require(!stream.capture, cudaErrorIllegalState);
  const auto graph = std::make_shared<Graph>();
  stream.capture = std::make_shared<Capture>(Capture{.id = ++call.process.captures_begun,
                                                     .mode = mode,
                                                     .thread = std::this_thread::get_id(),
                                                     .origin = &stream,
                                                     .graph = graph,
                                                     .handle = call.process.graphs.add(graph)});
  call.process.captures.push_back(stream.capture);
}

cudaGraph_t end_capture(Call& call, Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture;
  require(capture != nullptr, cudaErrorIllegalState);
  if (capture->origin != &stream) spoil(*capture, cudaErrorStreamCaptureUnmatched);
  if (capture->mode != cudaStreamCaptureModeRelaxed &&
      capture->thread != std::this_thread::get_id())
    spoil(*capture, cudaErrorStreamCaptureWrongThread);
  const cudaError_t error = capture->is_invalid    ? cudaErrorStreamCaptureInvalidated
                            : !is_joined(*capture) ? cudaErrorStreamCaptureUnjoined
                                                   : cudaSuccess;
  for (Stream& member : call.process.streams) {
    if (member.capture != capture) continue;
    member.capture.reset();
    member.captured_tail.clear();
  }
  std::erase(call.process.captures, capture);
  if (error != cudaSuccess) call.process.graphs.remove(capture->handle);
  require(error == cudaSuccess, error);
  return capture->handle;
}

}  // namespace lockstep::sim
