#pragma once

#include <functional>
#include <optional>
#include <vector>

// Google Benchmark, with manual time. It runs in the supervisor, since on the ranks each would
// choose its own number of iterations.
namespace lockstep {

struct Benchmark {
  /// Runs so many iterations, and returns their seconds; nothing if it cannot.
  std::function<std::optional<double>(std::size_t iterations)> run;
  std::optional<std::size_t> iterations{};  ///< Empty for as many as fill `least_seconds`.
  /// Gets the last run's iterations, and the seconds of one.
  std::function<void(std::size_t iterations, double seconds)> report;
};

/// In order. Exceptions pass through.
void run_benchmarks(const std::vector<Benchmark>& benchmarks, double least_seconds);

}  // namespace lockstep
