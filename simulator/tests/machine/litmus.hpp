#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "simulator/values/conditions.hpp"

// A litmus test is a few threads of a few instructions each, and a question about what they can
// see.
namespace lockstep::sim::litmus {

/// Where a thread runs, beside the one before it. The first four are in the order of PTX's scopes,
/// and each is covered by that scope and by the wider ones.
enum Place { same_block, same_cluster, same_gpu, other_gpu, next_kernel };

constexpr std::array<Place, 4> places{same_block, same_cluster, same_gpu, other_gpu};
constexpr std::array<const char*, 4> scopes{"cta", "cluster", "gpu", "sys"};

struct Thread {
  /// PTX. The registers x, y and z hold the addresses of 16 bytes of zeros each, r0 to r3 are the
  /// results, and t (32 bits), u (64 bits) and p (a predicate) are spare.
  std::string code;
  Place place = same_block;
  int lanes = 1;  ///< How many lanes of its warp run it. The results are the first one's.
};

struct Outcome {
  std::vector<std::array<int, 4>> registers{};  ///< For each thread.
  int x = 0, y = 0;                             ///< When all have finished.
  bool hung = false;
};

/// `sometimes` is met by `always` too. A race may also be reported just `when_weak`.
enum Frequency { never, sometimes, always, when_weak };

struct Litmus {
  std::vector<Thread> threads;
  std::function<bool(const Outcome&)> is_weak;
  Assumption dropped = Assumption::none;
};

/// Runs the test with many seeds.
void expect(const Litmus& test, Frequency weak, Frequency race);

/// Returns code that repeats a load, such as "ld.acquire.gpu.u32 t, [y]", until t is `value`.
std::string await(const std::string& load, int value = 1);

}  // namespace lockstep::sim::litmus
