#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstring>

#include "simulator/conformance/case.hpp"

// Turns an expression for the GPU, and its twin for the host, into a case.
namespace lockstep::conformance {

template <class T>
constexpr Format format_of{8 * sizeof(T)};
template <>
constexpr Format format_of<float>{32, 23};
template <>
constexpr Format format_of<double>{64, 52};
template <>
constexpr Format format_of<__half>{16, 10};
template <>
constexpr Format format_of<__half2>{16, 10, 2};
template <>
constexpr Format format_of<__nv_bfloat16>{16, 7};
template <>
constexpr Format format_of<__nv_bfloat162>{16, 7, 2};

template <class T>
__host__ __device__ T from_word(Word word) {
  T value;
  memcpy(static_cast<void*>(&value), &word, sizeof value);
  return value;
}

template <class T>
__host__ __device__ Word to_word(T value) {
  Word word = 0;
  memcpy(&word, static_cast<const void*>(&value), sizeof value);
  return word;
}

template <class Compute>
__global__ void compute_each(const Operands* operands, Word* results, Compute compute) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = compute(operands[i]);
}

template <class Compute>
auto launcher_of(Compute compute) {
  return [compute](const Operands* operands, Word* results, unsigned count) {
    compute_each<<<count / block_threads, block_threads>>>(operands, results, compute);
  };
}

#define LOCKSTEP_BODY(Result, Source, expression)                                         \
  (Operands x) {                                                                          \
    [[maybe_unused]] const Source a = from_word<Source>(x.a), b = from_word<Source>(x.b), \
                                  c = from_word<Source>(x.c);                             \
    return to_word(static_cast<Result>(expression));                                      \
  }

/// Adds a case to `cases`, and returns it. The expressions call their operands a, b and c.
#define TWINS(Result, Source, on_gpu, on_host)                                                     \
  cases.emplace_back(Case{#Result "(" #Source "): " #on_gpu, format_of<Source>, format_of<Result>, \
                          launcher_of([] __device__ LOCKSTEP_BODY(Result, Source, on_gpu)),        \
                          [] LOCKSTEP_BODY(Result, Source, on_host)})

#define SAME(Result, Source, expression) TWINS(Result, Source, expression, expression)

}  // namespace lockstep::conformance
