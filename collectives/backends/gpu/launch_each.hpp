#pragma once

#include <lockstep/detail/hardware.hpp>

#include "collectives/backends/gpu/launches.hpp"

namespace lockstep::gpu {

template <class Item>
struct ForEach {
  Item item;
  std::size_t count;

  LOCKSTEP_ON_GPU void operator()() const {
    const std::size_t threads = hardware::threads();
    for (std::size_t i = hardware::block() * threads + hardware::thread(); i < count;
         i += hardware::blocks() * threads) {
      item(i);
    }
  }
};

/// Loads the kernel that `launch_each` uses for such items.
template <class Item>
void load_each(const Item& item) {
  check(launch(ForEach<Item>{item, 0}, 0, 1, 1, nullptr), "load a kernel");
}

/// Calls `item(i)` for each i below `count`.
template <class Item>
void launch_each(const Item& item, std::size_t count, cudaStream_t stream) {
  static const auto limit = 4 * static_cast<std::size_t>(attribute(cudaDevAttrMultiProcessorCount));
  const std::size_t blocks = (count + threads_in_a_block() - 1) / threads_in_a_block();
  if (count == 0) return;
  check(launch(ForEach<Item>{item, count}, static_cast<unsigned>(blocks < limit ? blocks : limit),
               1, threads_in_a_block(), stream),
        "launch a kernel");
}

}  // namespace lockstep::gpu
