#pragma once

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {

/// The bytes that one thread of a deadlock keeps loading, and what can be said about them.
struct PolledPlace {
  const Warp* warp;
  unsigned lane;
  std::uint32_t pc;
  const Page* page;
  std::uint32_t offset;  ///< Within the page.

  std::string where() const;
  bool is_freed() const { return page->allocation->is_freed; }
  /// Such as "0x1", or "{0x0, 0x80000000}" for a vector. The memory must not have been freed.
  std::string value() const;
  /// Whether a store here was overwritten by one that was made before it.
  bool has_lost_a_write() const;
  /// Says how the place came to hold what it does, as far as that is known.
  std::vector<std::string> history() const;
};

}  // namespace lockstep::sim
