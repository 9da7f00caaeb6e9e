#pragma once

// Declares what lockstep/detail/hardware.hpp defines only for nvcc. With this file before any
// other, clang-tidy reads device code as plain C++. Nothing is built from it.

#include <cstdint>

#define LOCKSTEP_ON_GPU inline

namespace lockstep::gpu::hardware {

unsigned thread();
unsigned threads();
unsigned block();
unsigned blocks();
unsigned layer();
void sync();
void store_release(std::uint64_t* flag, std::uint64_t value);
std::uint64_t load_acquire(const std::uint64_t* flag);
void store_relaxed(std::uint64_t* flag, std::uint64_t value);
std::uint64_t load_relaxed(const std::uint64_t* flag);
std::uint64_t nanoseconds();

template <class Work>
const void* kernel_of() {
  // Naming the kernel's body makes clang-tidy read it.
  static const auto body = &Work::operator();
  return &body;
}

}  // namespace lockstep::gpu::hardware
