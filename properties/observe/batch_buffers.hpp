#pragma once

#include "properties/observe/guarded_buffer.hpp"
#include "properties/observe/simulated_gpu.hpp"

namespace lockstep {

/// The buffers for batches of calls on a simulated GPU. Only the bytes of a buffer itself may be
/// touched, and that limit cannot change while work is queued. So within a batch, each size and
/// offset has an allocation of its own, which all calls of that size and offset share.
///
/// Later batches use the same allocations again, since a target may map each one into its peers.
class BatchBuffers {
 public:
  explicit BatchBuffers(SimulatedGpu& gpu) : gpu_(gpu) {}

  /// Takes all buffers back. No work may be under way.
  void begin_batch();
  /// Returns a buffer that lies `gap` bytes from that edge of an allocation. Messages about it use
  /// `name`, and buffers with different names never share memory.
  Bytes place(std::string_view name, std::size_t bytes, Edge edge, std::size_t gap, Memory& memory,
              const RegisteredAllocator& allocator);
  /// Returns pinned host memory, which is good until the next batch begins.
  Bytes pinned(std::size_t bytes);
  /// Queues a copy of the buffer into such memory, and returns that copy.
  Bytes fetch(ConstBytes buffer);

 private:
  struct Block {
    std::shared_ptr<std::byte[]> data;
    std::size_t bytes;
  };
  struct Slot {
    Block block;
    bool registered;
    std::string name{};  ///< It is empty while the slot is free.
    Bytes buffer{};
  };
  struct PinnedBlock {
    Block block;
    std::size_t used = 0;
  };

  SimulatedGpu& gpu_;
  std::vector<Slot> slots_;
  std::vector<PinnedBlock> pinned_;
};

}  // namespace lockstep
