#include "collectives/backends/mpi/users_code.hpp"

#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>

namespace lockstep::mpi {
namespace {

struct CodeRange {
  std::uintptr_t start = 0;
  std::size_t size = 0;

  bool holds(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }
};

// These have a fixed size, because malloc asks before any constructor has run.
constinit std::array<CodeRange, 16> users_ranges{};
constinit std::atomic<std::size_t> users_range_count = 0;

int add_range_if_it_holds(dl_phdr_info* library, std::size_t /*size*/, void* address) {
  CodeRange range{library->dlpi_addr};
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD)
      range.size = std::max(range.size, segment.p_vaddr + segment.p_memsz);
  }
  if (!range.holds(address) || users_range_count == users_ranges.size()) return 0;
  users_ranges[users_range_count] = range;
  ++users_range_count;
  return 1;
}

}  // namespace

void add_users_code(const void* address) {
  ::dl_iterate_phdr(add_range_if_it_holds, const_cast<void*>(address));
}

bool is_users_code(const void* address) {
  return std::ranges::any_of(std::span(users_ranges).first(users_range_count),
                             [&](const CodeRange& range) { return range.holds(address); });
}

}  // namespace lockstep::mpi
