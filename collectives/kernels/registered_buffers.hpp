#pragma once

#include <memory>
#include <vector>

namespace lockstep {

/// One rank's record of the memory that the ranks have allocated together. Each allocation has a
/// part on every rank, and a buffer lies at the same offset in each part.
class RegisteredBuffers {
 public:
  using Part = std::shared_ptr<std::byte[]>;

  explicit RegisteredBuffers(int rank) : rank_(static_cast<std::size_t>(rank)) {}

  /// Takes every rank's part, as this rank addresses it, and returns this rank's own.
  Part add(std::vector<Part> by_rank, std::size_t bytes);

  /// Forgets the allocations whose own part nobody else holds, and so unmaps the peers' parts. It
  /// returns the own parts, which must be kept until the peers have done the same.
  std::vector<Part> take_unused();

  /// Finds the place on every rank that matches `own`. Throws std::invalid_argument if that is not
  /// registered.
  template <class Byte>
  void locate(const std::byte* own, Byte** by_rank) const {
    const Allocation& allocation = find(own);
    const std::ptrdiff_t offset = own - allocation.by_rank[rank_].get();
    for (const Part& part : allocation.by_rank) *by_rank++ = part.get() + offset;
  }

 private:
  struct Allocation {
    std::vector<Part> by_rank;
    std::size_t bytes;
  };

  const Allocation& find(const std::byte* own) const;

  std::size_t rank_;
  std::vector<Allocation> allocations_;
};

}  // namespace lockstep
