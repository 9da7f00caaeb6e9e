#include "collectives/kernels/registered_buffers.hpp"

#include <cstdint>
#include <stdexcept>

namespace lockstep {

RegisteredBuffers::Part RegisteredBuffers::add(std::vector<Part> by_rank, std::size_t bytes) {
  allocations_.push_back({std::move(by_rank), bytes});
  return allocations_.back().by_rank[rank_];
}

std::vector<RegisteredBuffers::Part> RegisteredBuffers::take_unused() {
  std::vector<Part> unused;
  for (Allocation& allocation : allocations_) {
    Part& own = allocation.by_rank[rank_];
    if (own.use_count() == 1) unused.push_back(std::move(own));
  }
  std::erase_if(allocations_, [&](const Allocation& any) { return !any.by_rank[rank_]; });
  return unused;
}

const RegisteredBuffers::Allocation& RegisteredBuffers::find(const std::byte* own) const {
  const auto number = [](const std::byte* at) { return reinterpret_cast<std::uintptr_t>(at); };
  for (const Allocation& allocation : allocations_) {
    if (number(own) - number(allocation.by_rank[rank_].get()) < allocation.bytes) return allocation;
  }
  throw std::invalid_argument("a buffer of a registered call is not in registered memory");
}

}  // namespace lockstep
