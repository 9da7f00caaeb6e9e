#include "collectives/core/heap_fault.hpp"

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep {

std::string HeapFault::describe(std::string_view verb) const {
  const std::string block = "a heap block of " + counted(size, "byte");
  if (cause == Cause::bad_free) {
    return offset == 0 ? fmt::format("freed {} twice", block)
                       : fmt::format("freed a pointer to byte {} of {}", offset, block);
  }
  if (cause == Cause::use_after_free)
    return fmt::format("{} byte {} of {} that it had freed", verb, offset, block);
  if (offset < 0) {
    return fmt::format("{} {} before the start of {}", verb,
                       counted(static_cast<std::size_t>(-offset), "byte"), block);
  }
  return fmt::format("{} past the end of {}, at byte {}", verb, block,
                     with_commas(static_cast<std::size_t>(offset)));
}

std::vector<std::string> HeapFault::history() const {
  std::vector<std::string> lines{"the block was allocated by " + source_line(allocated_at)};
  if (!freed_at.empty()) lines.push_back("it was freed by " + source_line(freed_at));
  return lines;
}

}  // namespace lockstep
