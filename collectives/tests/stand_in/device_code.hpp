#pragma once

// The host's version of lockstep/detail/hardware.hpp. Device code that is compiled for the host
// includes this file before any other.

#include <atomic>
#include <chrono>

#include "collectives/tests/stand_in/stand_in.hpp"

#define LOCKSTEP_ON_GPU inline

namespace lockstep::gpu::hardware {

inline unsigned thread() { return stand_in::position().thread; }
inline unsigned threads() { return stand_in::position().threads; }
inline unsigned block() { return stand_in::position().block; }
inline unsigned blocks() { return stand_in::position().blocks; }
inline unsigned layer() { return stand_in::position().layer; }
inline void sync() { stand_in::sync_block(); }

inline void store_release(std::uint64_t* flag, std::uint64_t value) {
  std::atomic_ref(*flag).store(value, std::memory_order_release);
}

inline std::uint64_t load_acquire(const std::uint64_t* flag) {
  stand_in::let_others_run();
  return std::atomic_ref(*const_cast<std::uint64_t*>(flag)).load(std::memory_order_acquire);
}

inline void store_relaxed(std::uint64_t* flag, std::uint64_t value) { store_release(flag, value); }
inline std::uint64_t load_relaxed(const std::uint64_t* flag) { return load_acquire(flag); }

inline std::uint64_t nanoseconds() {
  const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

template <class Work>
const void* kernel_of() {
  static const stand_in::Kernel kernel{
      sizeof(Work), [](const void* work) { (*static_cast<const Work*>(work))(); }};
  return &kernel;
}

}  // namespace lockstep::gpu::hardware
