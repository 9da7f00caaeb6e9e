#pragma once

#include <concepts>

#include "collectives/core/memory.hpp"

namespace lockstep {

/// A buffer that is kept between uses. It grows when it has to, and then loses its contents.
class GrowingBuffer {
 public:
  template <std::invocable<std::size_t> Allocate>
  Bytes at_least(std::size_t bytes, Allocate allocate) {
    if (bytes > size_) {
      // The old memory is freed first, since there may not be room for both.
      data_.reset();
      size_ = 0;
      data_ = allocate(bytes);
      size_ = bytes;
    }
    return {data_.get(), bytes};
  }

  Bytes at_least(std::size_t bytes, Memory& memory) {
    return at_least(bytes, [&](std::size_t size) { return memory.allocate(size); });
  }

 private:
  std::shared_ptr<std::byte[]> data_;
  std::size_t size_ = 0;
};

}  // namespace lockstep
