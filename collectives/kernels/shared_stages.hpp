#pragma once

#include <array>
#include <memory>
#include <string>

#include "collectives/kernels/kernel.hpp"
#include "collectives/types/element.hpp"

// The memory that the ranks of a kernel share on the host.
namespace lockstep {

/// What a peer needs in order to reach memory from `allocate_shareable`.
struct SharedHandle {
  int process;
  int descriptor;
  std::byte* address;
};

/// The shared memory that holds the staging buffers and flags of all ranks.
class SharedStages {
 public:
  /// Where a rank leaves handles for its peers. It uses the two places in turn, so that it can
  /// write the next handle while a peer still reads the last.
  struct Mailbox {
    std::uint64_t count;
    std::array<SharedHandle, 2> handles;
  };

  /// A slot has a cache line for its flag, a stage, and a gap that keeps it from sharing cache sets
  /// with the next slot. A rank's mailbox lies in the gap.
  static constexpr std::size_t slot_bytes =
      host_geometry.stage_bytes + 4 * host_geometry.lane_bytes;

  /// If `path` is empty, the memory is shared among this process's threads. Otherwise it is shared
  /// among all processes that pass the same path, which must name a new file. Throws
  /// EnvironmentError on failure.
  SharedStages(int world, const std::string& path = "");
  SharedStages(const SharedStages&) = delete;
  SharedStages& operator=(const SharedStages&) = delete;
  ~SharedStages();

  int world() const { return world_; }
  /// There is a pair of slots for each rank, and one more pair whose `owner` is the world's size.
  std::byte* slot(int owner, int index) const {
    return mapping_.data() + static_cast<std::size_t>(owner * kernel::slots + index) * slot_bytes;
  }
  Mailbox& mailbox(int rank) const {
    return *reinterpret_cast<Mailbox*>(slot(rank, 1) - 2 * host_geometry.lane_bytes);
  }

 private:
  int world_;
  Bytes mapping_;
};

/// Both functions throw EnvironmentError on failure. The handle is good while the memory lives.
std::shared_ptr<std::byte[]> allocate_shareable(std::size_t bytes, SharedHandle& handle);
std::shared_ptr<std::byte[]> map_shared(const SharedHandle& handle, std::size_t bytes);

}  // namespace lockstep
