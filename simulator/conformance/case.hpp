#pragma once

#include <cfenv>
#include <cstdint>
#include <functional>
#include <vector>

// A program that computes the same things on a GPU and on the host, and compares them. It is linked
// once with CUDA's runtime and once with the simulator's.
namespace lockstep::conformance {

using Word = std::uint64_t;

struct Format {
  int bits = 0;           ///< Of one element.
  int fraction_bits = 0;  ///< Zero for an integer.
  int elements = 1;
};

struct Operands {
  Word a, b, c;
};

/// A result may miss the correctly rounded one by either of these. NVIDIA documents the figures.
struct Tolerance {
  Word ulps = 0;
  double absolute = 0;
};

struct Case {
  const char* name = nullptr;
  Format source{};
  Format result{};
  /// Starts a kernel with one thread for each of `count` operands, a multiple of `block_threads`.
  std::function<void(const Operands*, Word* results, unsigned count)> launch{};
  Word (*on_host)(Operands) = nullptr;

  int host_rounding = FE_TONEAREST;
  Tolerance tolerance{};
  bool exhaustive = false;  ///< The first operand takes every 16-bit value.
};

constexpr unsigned block_threads = 256;

std::vector<Case> all_cases();

}  // namespace lockstep::conformance
