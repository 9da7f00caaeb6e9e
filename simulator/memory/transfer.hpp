#pragma once

#include "simulator/memory/accessor.hpp"
#include "simulator/memory/address_space.hpp"

namespace lockstep::sim {

/// Carries out a copy or a fill, in a few parts between which kernels can run.
class Transfer {
 public:
  Transfer(MemoryModel& model, const AddressSpace& addresses, OperationId operation,
           const Past& past, const Work& work);

  /// Moves the next part, and returns how many bytes that was. Throws Failure for a stray address.
  std::size_t move_part();
  bool is_done() const { return moved_ == bytes_; }

 private:
  /// One end of the transfer: an allocation, or else a host's own bytes.
  struct End {
    Allocation* allocation = nullptr;
    std::size_t offset = 0;
    std::byte* data = nullptr;
  };

  /// The bytes for one page of the destination.
  struct Load {
    std::array<std::byte, page_bytes> data;
    std::size_t bytes = 0;
    std::vector<std::uint16_t> unwritten;  ///< The places of those that were never written.
  };

  End find(const CopyEnd& end, std::string_view verb) const;
  void read(Accessor& accessor, const End& from, std::size_t position, Load& load);
  void write(Accessor& accessor, const End& to, std::size_t position, const Load& load);

  MemoryModel& model_;
  const AddressSpace& addresses_;
  Agent agent_;
  CopyEnd to_;
  std::optional<CopyEnd> from_;
  std::byte fill_{};
  std::size_t bytes_ = 0;
  std::size_t moved_ = 0;
  std::size_t part_bytes_ = 0;
  bool goes_backwards_ = false;
};

}  // namespace lockstep::sim
