#pragma once

#include <memory>
#include <vector>

#include "collectives/types/element.hpp"

namespace lockstep {

/// Where a target's buffers lie. The host may touch them only through this. Work takes effect in
/// order, but perhaps only by the time of the next `view`.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Uninitialised. It must not outlive this.
  virtual std::shared_ptr<std::byte[]> allocate(std::size_t bytes) = 0;
  /// Repeats a pattern from the host.
  virtual void fill(Bytes to, ConstBytes pattern) = 0;
  /// For the host to read, until the next call.
  virtual ConstBytes view(ConstBytes data) = 0;
  /// For each tile of `period` bytes, 1 if it is the first or differs from the one before.
  virtual std::vector<std::uint8_t> changes(ConstBytes data, std::size_t period) = 0;

  // As in reduce.hpp.
  virtual void copy(Bytes to, ConstBytes from) = 0;
  virtual void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) = 0;
  virtual void divide(DType dtype, Bytes values, int divisor) = 0;
};

Memory& host_memory();

}  // namespace lockstep
