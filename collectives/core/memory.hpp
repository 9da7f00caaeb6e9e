#pragma once

#include <memory>
#include <vector>

#include "collectives/types/element.hpp"

namespace lockstep {

/// The memory that holds a target's buffers, on the host or on a device. The host may touch the
/// buffers only through this interface. Operations take effect in order, but may be delayed until
/// the next `view`.
class Memory {
 public:
  virtual ~Memory() = default;

  /// Returns uninitialised memory, which must not outlive this object.
  virtual std::shared_ptr<std::byte[]> allocate(std::size_t bytes) = 0;
  /// Fills `to` with copies of `pattern`, which is in host memory.
  virtual void fill(Bytes to, ConstBytes pattern) = 0;
  /// Returns the data in a form that the host can read. It is valid until the next call.
  virtual ConstBytes view(ConstBytes data) = 0;
  /// Cuts the data into tiles of `period` bytes, and returns a flag for each. The flag is 1 for the
  /// first tile, and for any tile that differs from the one before it.
  virtual std::vector<std::uint8_t> changes(ConstBytes data, std::size_t period) = 0;

  // `reduce` and `divide` mean the same as the functions in reduce.hpp.
  virtual void copy(Bytes to, ConstBytes from) = 0;
  virtual void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) = 0;
  virtual void divide(DType dtype, Bytes values, int divisor) = 0;
};

Memory& host_memory();

}  // namespace lockstep
