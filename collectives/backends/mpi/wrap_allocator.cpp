// The functions of the heap. They stand in front of the C and C++ libraries' for the whole process.
// The user's code gets its blocks from the guarded heap, and all other code is passed on.

#include <malloc.h>
#include <mpi.h>

#include <cstring>
#include <new>

#include "collectives/backends/mpi/guarded_heap.hpp"
#include "collectives/backends/mpi/users_code.hpp"

namespace lockstep::mpi {
namespace {

void* guarded(std::size_t size, std::size_t alignment, const void* caller) {
  GuardedHeap& heap = guarded_heap();
  return heap.is_guarding() && is_users_code(caller) ? heap.allocate(size, alignment, caller)
                                                     : nullptr;
}

/// Looking up a function may free memory, so `free` is looked up without the lock of a static
/// variable. What is freed meanwhile is lost.
void free_ordinary(void* block) {
  static constinit std::atomic<void (*)(void*)> hidden = nullptr;
  static constinit thread_local bool is_looking = false;
  if (hidden.load(std::memory_order_relaxed) == nullptr) {
    if (std::exchange(is_looking, true)) return;
    hidden = unwrapped<void (*)(void*)>("free");
  }
  hidden.load(std::memory_order_relaxed)(block);
}

}  // namespace
}  // namespace lockstep::mpi

using namespace lockstep::mpi;

// Each function must find its own caller, so none may be inlined.
#define LOCKSTEP_CALLER __builtin_return_address(0)

// Defines a form of `operator new`. SYMBOL is its name in the C++ library.
// NOLINTBEGIN(bugprone-macro-parentheses): a list of parameters cannot stand in more parentheses.
#define LOCKSTEP_NEW(OPERATOR, SYMBOL, PARAMETERS, ARGUMENTS, ALIGNMENT)                   \
  [[gnu::noinline]] void* OPERATOR PARAMETERS {                                            \
    if (void* block = guarded(size, static_cast<std::size_t>(ALIGNMENT), LOCKSTEP_CALLER)) \
      return block;                                                                        \
    static const auto hidden = unwrapped<void*(*)PARAMETERS>(SYMBOL);                      \
    return hidden ARGUMENTS;                                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

// The C++ library's `operator delete` calls `free`, so it serves for both heaps.
// NOLINTBEGIN(misc-new-delete-overloads)
LOCKSTEP_NEW(operator new, "_Znwm", (std::size_t size), (size), 1)
LOCKSTEP_NEW(operator new[], "_Znam", (std::size_t size), (size), 1)
LOCKSTEP_NEW(operator new, "_ZnwmSt11align_val_t", (std::size_t size, std::align_val_t alignment),
             (size, alignment), alignment)
LOCKSTEP_NEW(operator new[], "_ZnamSt11align_val_t", (std::size_t size, std::align_val_t alignment),
             (size, alignment), alignment)
// NOLINTEND(misc-new-delete-overloads)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
extern "C" {

[[gnu::noinline]] void* malloc(std::size_t size) noexcept {
  void* block = guarded(size, 1, LOCKSTEP_CALLER);
  return block != nullptr ? block : LOCKSTEP_UNWRAPPED(malloc)(size);
}

[[gnu::noinline]] void* calloc(std::size_t count, std::size_t each) noexcept {
  std::size_t size = 0;
  void* block =
      __builtin_mul_overflow(count, each, &size) ? nullptr : guarded(size, 1, LOCKSTEP_CALLER);
  return block != nullptr ? std::memset(block, 0, size) : LOCKSTEP_UNWRAPPED(calloc)(count, each);
}

[[gnu::noinline]] void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  void* block = guarded(size, alignment, LOCKSTEP_CALLER);
  return block != nullptr ? block : LOCKSTEP_UNWRAPPED(aligned_alloc)(alignment, size);
}

[[gnu::noinline]] void* memalign(std::size_t alignment, std::size_t size) noexcept {
  void* block = guarded(size, alignment, LOCKSTEP_CALLER);
  return block != nullptr ? block : LOCKSTEP_UNWRAPPED(memalign)(alignment, size);
}

[[gnu::noinline]] int posix_memalign(void** result, std::size_t alignment,
                                     std::size_t size) noexcept {
  void* block = guarded(size, alignment, LOCKSTEP_CALLER);
  if (block == nullptr) return LOCKSTEP_UNWRAPPED(posix_memalign)(result, alignment, size);
  *result = block;
  return 0;
}

[[gnu::noinline]] void free(void* block) noexcept {
  guarded_heap().owns(block) ? guarded_heap().release(block, LOCKSTEP_CALLER)
                             : free_ordinary(block);
}

/// A guarded block always moves, which exposes a pointer that was kept to the old one.
[[gnu::noinline]] void* realloc(void* old, std::size_t size) noexcept {
  GuardedHeap& heap = guarded_heap();
  if (old != nullptr && !heap.owns(old)) return LOCKSTEP_UNWRAPPED(realloc)(old, size);
  void* block = guarded(size, 1, LOCKSTEP_CALLER);
  if (block == nullptr) block = LOCKSTEP_UNWRAPPED(malloc)(size);
  if (block == nullptr || old == nullptr) return block;
  std::memcpy(block, old, std::min(size, heap.size_at(old)));
  heap.release(old, LOCKSTEP_CALLER);
  return block;
}

std::size_t malloc_usable_size(void* block) noexcept {
  return guarded_heap().owns(block) ? guarded_heap().size_at(block)
                                    : LOCKSTEP_UNWRAPPED(malloc_usable_size)(block);
}

[[gnu::noinline]] int MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void* result) {
  void* block = guarded(static_cast<std::size_t>(size), 1, LOCKSTEP_CALLER);
  if (block == nullptr) return LOCKSTEP_UNWRAPPED(MPI_Alloc_mem)(size, info, result);
  *static_cast<void**>(result) = block;
  return MPI_SUCCESS;
}

[[gnu::noinline]] int MPI_Free_mem(void* block) {
  if (!guarded_heap().owns(block)) return LOCKSTEP_UNWRAPPED(MPI_Free_mem)(block);
  guarded_heap().release(block, LOCKSTEP_CALLER);
  return MPI_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
