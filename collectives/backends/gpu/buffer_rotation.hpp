#pragma once

#include "collectives/backends/gpu/runtime.hpp"
#include "collectives/core/communicator.hpp"

namespace lockstep::gpu {

/// A copy of a buffer lies as far from a multiple of this as the buffer does, because libraries
/// choose their path by alignment.
constexpr std::size_t kept_alignment = 256;

inline std::size_t misalignment_of(const std::byte* address) {
  return reinterpret_cast<std::uintptr_t>(address) % kept_alignment;
}

/// Copies of a call's buffers, which a timing loop uses in turn. Together they are twice the size
/// of the L2 cache, so that no call finds its data there. Buffers that are already so large are
/// copied only if the loop's style needs that.
class BufferRotation {
 public:
  /// `own` must outlive this object.
  BufferRotation(const Operation& own, const CallStyle& style);

  /// The memory to give to `place_in`. It is the same for all small calls, so that it is seldom
  /// allocated.
  std::size_t bytes_needed() const { return bytes_needed_; }
  /// Queues the making of the copies. `pool` must be aligned to `kept_alignment`.
  void place_in(Bytes pool, Stream& stream);

  /// Returns the operation for a call that `calls_after` more will follow. The last call has
  /// buffers of its own if there is more than one copy, so that no call of its group writes to them
  /// too.
  Operation before_last(std::size_t calls_after) const;

 private:
  const Operation& own_;
  std::size_t input_at_ = 0;
  std::size_t output_at_ = 0;
  std::size_t stride_ = 0;
  std::size_t copies_ = 0;
  std::size_t bytes_needed_ = 0;
  Bytes pool_;
};

}  // namespace lockstep::gpu
