#pragma once

#include "harness/results/speed_results.hpp"

// Benchmark results, formatted for people to read.
namespace lockstep {

/// Returns text such as "1.25 us" or "30.1 ms".
std::string format_seconds(double seconds);
/// Returns text such as "12.5 GB/s", where a GB is 10^9 bytes.
std::string format_bandwidth(double bytes_per_second);

/// Formats a table with a row for each size, followed by the fit and the link's bandwidth.
std::string format_sweep(const Sweep& sweep);
/// Returns the cells that summarise an imported sweep: its source, target, description, range of
/// sizes, mean bus bandwidth, and whether its results were right.
std::vector<std::string> import_summary_row(const Sweep& sweep);
std::string format_speedup(const Speedup& speedup);
/// Formats one target's results in the training benchmark.
std::string format_training(const std::vector<TrainingMeasurement>& all, const std::string& target);

}  // namespace lockstep
