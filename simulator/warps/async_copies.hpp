#pragma once

#include "simulator/warps/warp_access.hpp"

namespace lockstep::sim {

/// A warp's `cp.async` and `cp.async.bulk` copies. Each is made as late as it may be, which is when
/// some thread waits for it, so that a missing wait shows.
class AsyncCopies {
 public:
  explicit AsyncCopies(Warp& warp) : warp_(warp) {}

  /// Starts, commits or waits for copies.
  void run(std::uint32_t pc, Lanes lanes);
  void finish_copies_to(const Target& barrier);
  /// Bulk copies go on when their warp has exited.
  void finish_bulk_copies();

 private:
  struct Pending {
    unsigned lane = 0;
    std::uint32_t pc = 0;
    std::uint32_t commits_before = 0;
    Address to = 0;
    Address from = 0;
    std::uint32_t bytes_to_read = 0;
    std::optional<Target> barrier{};
    std::vector<Payload> data{};  ///< Empty until it has been read.
  };

  void start(std::uint32_t pc, unsigned lane);
  void read(Pending& copy);
  void finish(Pending& copy);
  template <class IsDue>
  void finish_where(IsDue is_due);
  std::uint32_t& commits(const Instruction& instruction, unsigned lane) {
    return commits_[instruction.is_bulk][lane];
  }

  Warp& warp_;
  std::vector<Pending> pending_;
  std::array<std::array<std::uint32_t, warp_size>, 2> commits_{};
};

/// Makes the copies, from anywhere in the block's cluster, that signal this mbarrier.
void finish_copies_to(Block& block, const Target& barrier);

}  // namespace lockstep::sim
