#pragma once

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {

/// Where one lane's access leads: into an allocation, or else to bytes that no other thread writes.
struct Target {
  Allocation* allocation = nullptr;
  std::size_t offset = 0;
  Address address = 0;
  std::byte* own = nullptr;
};

/// Finds and checks the addresses of one instruction, whose lanes mostly stay within one buffer.
class Locator {
 public:
  /// `bytes` is a power of two. `verb` is "reads" or "writes".
  Locator(Warp& warp, std::uint32_t pc, Space space, std::size_t bytes, std::string_view verb)
      : warp_(warp),
        pc_(pc),
        space_(space),
        window_(window_of(space)),
        bytes_(bytes),
        verb_(verb) {}

  /// Throws Failure for a stray or misaligned address.
  Target find(Address address, unsigned lane) {
    if (window_ != 0) address = window_ | (address & UINT32_MAX);
    if (address - reach_.low >= span_) resolve(address, lane);
    if ((address & (bytes_ - 1)) != 0) fail_misaligned(address, lane);
    const std::size_t offset = address - reach_.origin;
    if (reach_.allocation) return {reach_.allocation, offset, address};
    return {.own = own_ + lane * own_stride_ + offset};
  }

  /// Returns how many adjacent accesses, from the last that was found, stay in its buffer and page.
  std::size_t room_from(const Target& target) const {
    const std::size_t bytes =
        std::min(reach_.high - target.address, page_bytes - target.offset % page_bytes);
    return bytes >> std::countr_zero(bytes_);
  }

 private:
  void resolve(Address address, unsigned lane);
  Resolved resolve_shared(Address address) const;
  Resolved resolve_own(Address address, Space space);
  [[noreturn]] void fail_misaligned(Address address, unsigned lane) const;

  Warp& warp_;
  std::uint32_t pc_;
  Space space_;
  Address window_;
  std::size_t bytes_;
  std::string_view verb_;
  Reach reach_;
  Address span_ = 0;  ///< How many addresses from `reach_.low` on an access may start at.
  std::byte* own_ = nullptr;
  std::size_t own_stride_ = 0;
};

}  // namespace lockstep::sim
