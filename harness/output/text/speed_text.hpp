#pragma once

#include "harness/results/speed_results.hpp"

// Speeds, as people read them.
namespace lockstep {

/// "1.25 us", "30.1 ms"
std::string format_seconds(double seconds);
/// "12.5 GB/s", where GB is 10^9 bytes.
std::string format_bandwidth(double bytes_per_second);

/// A row for each size, and then the fit and the link.
std::string format_sweep(const Sweep& sweep);
/// "a.log:3  nccl  all_reduce  f32 sum  8 ranks", and its extent.
std::vector<std::string> summary_row(const Sweep& sweep);
std::string format_speedup(const Speedup& speedup);
/// One target's part of the trainer suite.
std::string format_training(const std::vector<TrainingMeasurement>& all, const std::string& target);

}  // namespace lockstep
