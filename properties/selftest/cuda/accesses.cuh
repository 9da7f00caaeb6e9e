// Loads and stores that state their ordering. They are inline PTX because <cuda/atomic> would take
// longer to compile than the whole plug-in.
#pragma once

namespace lockstep::planted {

/// The threads for which an access or a fence orders memory. Other GPUs are only in `system`.
enum class Scope { device, system };

// NOLINTBEGIN(bugprone-branch-clone): clang-tidy does not compare the text of inline assembly.
template <Scope scope = Scope::system>
__device__ void store_release(unsigned* address, unsigned value) {
  if constexpr (scope == Scope::system) {
    asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
  } else {
    asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
  }
}

template <Scope scope = Scope::system>
__device__ unsigned load_acquire(const unsigned* address) {
  unsigned value;
  if constexpr (scope == Scope::system) {
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  } else {
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  }
  return value;
}
// NOLINTEND(bugprone-branch-clone)

__device__ inline void store_relaxed(unsigned* address, unsigned value) {
  asm volatile("st.relaxed.sys.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

__device__ inline unsigned load_relaxed(const unsigned* address) {
  unsigned value;
  asm volatile("ld.relaxed.sys.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

__device__ inline void store_volatile(unsigned* address, unsigned value) {
  asm volatile("st.volatile.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

__device__ inline unsigned load_volatile(const unsigned* address) {
  unsigned value;
  asm volatile("ld.volatile.u32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}

/// Replaces `expected` with `desired`, and returns whether the location held `expected`.
__device__ inline bool compare_and_swap_release(unsigned* address, unsigned expected,
                                                unsigned desired) {
  unsigned found;
  asm volatile("atom.release.sys.cas.b32 %0, [%1], %2, %3;"
               : "=r"(found)
               : "l"(address), "r"(expected), "r"(desired)
               : "memory");
  return found == expected;
}

__device__ inline bool compare_and_swap_acquire(unsigned* address, unsigned expected,
                                                unsigned desired) {
  unsigned found;
  asm volatile("atom.acquire.sys.cas.b32 %0, [%1], %2, %3;"
               : "=r"(found)
               : "l"(address), "r"(expected), "r"(desired)
               : "memory");
  return found == expected;
}

}  // namespace lockstep::planted
