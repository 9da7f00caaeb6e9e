#pragma once

#include <functional>
#include <optional>
#include <vector>

// A thin layer over Google Benchmark with manual timing. It runs in the supervisor, because on the
// ranks each would choose a different number of iterations.
namespace lockstep {

struct Benchmark {
  /// Runs the iterations and returns their total time in seconds, or nothing if they could not run.
  std::function<std::optional<double>(std::size_t iterations)> run;
  /// If this is empty, enough iterations are run to fill `min_seconds`.
  std::optional<std::size_t> iterations{};
  /// Receives the number of iterations in the last run, and the seconds that one of them took.
  std::function<void(std::size_t iterations, double seconds)> report;
};

/// Runs the benchmarks in order. An exception from one of them is rethrown to the caller.
void run_benchmarks(const std::vector<Benchmark>& benchmarks, double min_seconds);

}  // namespace lockstep
