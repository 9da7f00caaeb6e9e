// Copying and setting memory. Even the functions without "Async" in their names block the host only
// where CUDA promises that they do, since programs that count on more are wrong.

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/code.hpp"
#include "simulator/runtime/operations.hpp"
#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

Rows rows_at(const void* start, std::size_t pitch = 0) { return {address_of(start), pitch}; }

bool is_pinned(Call& call, Address address) {
  const std::optional<Region> region = region_at(call, address);
  return region && region->is_on_host() && region->kind != Region::Kind::managed;
}

void wait_unless_captured(Call& call, const Stream& stream) {
  if (!stream.capture) wait_for(call, frontier_of(call, stream));
}

void copy_async(Call& call, const Transfer& transfer, cudaMemcpyKind kind, cudaStream_t handle) {
  Stream& stream = stream_of(call, handle);
  if (transfer.width == 0 || transfer.height == 0) return;
  submit(call, stream, checked_transfer(call, transfer, kind));
  const bool may_be_on_host = kind == cudaMemcpyHostToHost || kind == cudaMemcpyDefault;
  if (may_be_on_host && is_pinned(call, transfer.to.start) && is_pinned(call, transfer.from.start))
    wait_unless_captured(call, stream);
}

void copy(Call& call, const Transfer& transfer, cudaMemcpyKind kind) {
  Stream& stream = stream_of(call, nullptr);
  if (transfer.width == 0 || transfer.height == 0) return;
  const Transfer checked = checked_transfer(call, transfer, kind);
  check_not_capturing(call, stream);
  const bool is_staged = is_pageable(call, checked.from.start);
  // A pageable source is staged once the stream is idle, and reaches the GPU some time later.
  if (is_staged) wait_unless_captured(call, stream);
  submit(call, stream, checked);
  if (!is_device_address(checked.to.start) || !(is_staged || is_device_address(checked.from.start)))
    wait_unless_captured(call, stream);
}

void set_async(Call& call, Rows to, int value, std::size_t width, std::size_t height,
               Stream& stream) {
  if (width > 0 && height > 0)
    submit(call, stream, checked_setting(call, {to, width, height, static_cast<std::byte>(value)}));
}

void set(Call& call, Rows to, int value, std::size_t width, std::size_t height) {
  Stream& stream = stream_of(call, nullptr);
  set_async(call, to, value, width, height, stream);
  if (width > 0 && height > 0 && !is_device_address(to.start)) wait_unless_captured(call, stream);
}

Rows part_of_variable(Call& call, const void* symbol, std::size_t offset, std::size_t bytes,
                      cudaMemcpyKind kind, cudaMemcpyKind usual_kind) {
  require(kind == usual_kind || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
          cudaErrorInvalidMemcpyDirection);
  const Region variable = variable_of(call, symbol);
  require(offset <= variable.bytes && bytes <= variable.bytes - offset);
  return {variable.start + offset};
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return on_machine([&](Call& call) { copy(call, {rows_at(to), rows_at(from), bytes}, kind); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return on_machine([&](Call& call) {
    copy_async(call, {rows_at(to), rows_at(from), bytes}, kind, stream);
  });
}

cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                         std::size_t width, std::size_t height, cudaMemcpyKind kind) {
  return on_machine([&](Call& call) {
    copy(call, {rows_at(to, to_pitch), rows_at(from, from_pitch), width, height}, kind);
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                              std::size_t from_pitch, std::size_t width, std::size_t height,
                              cudaMemcpyKind kind, cudaStream_t stream) {
  return on_machine([&](Call& call) {
    copy_async(call, {rows_at(to, to_pitch), rows_at(from, from_pitch), width, height}, kind,
               stream);
  });
}

/// The copy takes its turn in the legacy streams of the current GPU and of both ends.
cudaError_t cudaMemcpyPeer(void* to, int to_gpu, const void* from, int from_gpu,
                           std::size_t bytes) {
  return on_machine([&](Call& call) {
    const std::array ends{&legacy_stream(call, to_gpu), &legacy_stream(call, from_gpu)};
    if (bytes == 0) return;
    const Transfer transfer =
        checked_transfer(call, {rows_at(to), rows_at(from), bytes}, cudaMemcpyDeviceToDevice);
    Stream& own = legacy_stream(call, call.thread.gpu);
    for (const Stream* stream : {ends[0], ends[1], &own}) check_usable(call, *stream);
    for (Stream* end : ends) enqueue(call, own, Marker{}, {enqueue(call, *end, Marker{})});
    submit(call, own, transfer);
    for (Stream* end : ends) enqueue(call, *end, Marker{}, {own.last()});
  });
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_gpu, const void* from, int from_gpu,
                                std::size_t bytes, cudaStream_t stream) {
  return on_machine([&](Call& call) {
    call.device(to_gpu);
    call.device(from_gpu);
    copy_async(call, {rows_at(to), rows_at(from), bytes}, cudaMemcpyDeviceToDevice, stream);
  });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t bytes,
                               std::size_t offset, cudaMemcpyKind kind) {
  return on_machine([&](Call& call) {
    const Rows to = part_of_variable(call, symbol, offset, bytes, kind, cudaMemcpyHostToDevice);
    copy(call, {to, rows_at(from), bytes}, kind);
  });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t bytes,
                                    std::size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return on_machine([&](Call& call) {
    const Rows to = part_of_variable(call, symbol, offset, bytes, kind, cudaMemcpyHostToDevice);
    copy_async(call, {to, rows_at(from), bytes}, kind, stream);
  });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t bytes,
                                 std::size_t offset, cudaMemcpyKind kind) {
  return on_machine([&](Call& call) {
    const Rows from = part_of_variable(call, symbol, offset, bytes, kind, cudaMemcpyDeviceToHost);
    copy(call, {rows_at(to), from, bytes}, kind);
  });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t bytes,
                                      std::size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return on_machine([&](Call& call) {
    const Rows from = part_of_variable(call, symbol, offset, bytes, kind, cudaMemcpyDeviceToHost);
    copy_async(call, {rows_at(to), from, bytes}, kind, stream);
  });
}

cudaError_t cudaGetSymbolAddress(void** start, const void* symbol) {
  return on_machine([&](Call& call) { out(start) = pointer_to(variable_of(call, symbol).start); });
}

cudaError_t cudaGetSymbolSize(std::size_t* bytes, const void* symbol) {
  return on_machine([&](Call& call) { out(bytes) = variable_of(call, symbol).bytes; });
}

cudaError_t cudaMemset(void* to, int value, std::size_t bytes) {
  return on_machine([&](Call& call) { set(call, rows_at(to), value, bytes, 1); });
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return on_machine(
      [&](Call& call) { set_async(call, rows_at(to), value, bytes, 1, stream_of(call, stream)); });
}

cudaError_t cudaMemset2D(void* to, std::size_t pitch, int value, std::size_t width,
                         std::size_t height) {
  return on_machine([&](Call& call) { set(call, rows_at(to, pitch), value, width, height); });
}

cudaError_t cudaMemset2DAsync(void* to, std::size_t pitch, int value, std::size_t width,
                              std::size_t height, cudaStream_t stream) {
  return on_machine([&](Call& call) {
    set_async(call, rows_at(to, pitch), value, width, height, stream_of(call, stream));
  });
}

}  // extern "C"
}  // namespace lockstep::sim
