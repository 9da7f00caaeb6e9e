#pragma once

#include <cstddef>

#include "collectives/causes/cause.hpp"
#include "collectives/support/source_lines.hpp"

namespace lockstep {

/// A misuse of a block of the target's heap. It holds only plain bytes, so that a signal handler
/// can send it.
struct HeapFault {
  Cause cause = Cause::heap_overrun;  ///< Or `use_after_free`, or `bad_free`.
  std::ptrdiff_t offset = 0;          ///< From the start of the block.
  std::size_t size = 0;
  CodeAddress allocated_at{};
  CodeAddress freed_at{};  ///< It is empty while the block is in use.

  /// Returns text such as "wrote past the end of a heap block, at byte 16 of 16". `verb` says what
  /// was done to the memory.
  std::string describe(std::string_view verb) const;
  /// Says where the block was allocated and freed.
  std::vector<std::string> history() const;
};

}  // namespace lockstep
