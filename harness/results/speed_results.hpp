#pragma once

#include "harness/results/machine_probe.hpp"
#include "harness/results/over_ranks.hpp"
#include "harness/results/results.hpp"
#include "harness/results/statistics.hpp"

// The figures that `bench` measures and `import` reads. Units are bytes and seconds. Collectives,
// types and operators are text, because a log may hold some that Lockstep does not run.
namespace lockstep {

/// Returns the ratio of bus bandwidth to algorithm bandwidth, as nccl-tests defines it.
double bus_factor(std::string_view collective, int ranks);
/// Returns "all_to_all" for nccl-tests' "alltoall", and likewise for other aliases.
std::string usual_name_of(std::string_view collective);
/// Whether the collective of this name applies an operator.
bool is_reduction(std::string_view collective);

/// The time of a collective at one size, either in place or out of place.
struct Measurement {
  std::uint64_t bytes = 0;  ///< The size of the larger of the input and output buffers.
  bool in_place = false;
  double seconds = 0;
  double algbw = 0;  ///< The algorithm bandwidth: `bytes` over `seconds`.
  double busbw = 0;  ///< The bus bandwidth: `algbw` times the bus factor.
  /// The number of wrong elements, or empty if the results were not checked.
  std::optional<std::uint64_t> wrong{};
  std::vector<double> samples{};  ///< The time of each repetition. `seconds` is their median.
  /// The machine's speed at each repetition, or empty if it was not probed.
  std::vector<MachineProbe> probes{};
  std::optional<double> p99{};                ///< The 99th percentile of the times of single calls.
  std::optional<std::uint64_t> sent_bytes{};  ///< The bytes that the busiest rank sent in one call.
  /// The time of the same call in a bare loop of MPI_Allreduce.
  std::optional<double> bare_seconds{};
  std::optional<double> local_add_seconds{};  ///< The time to add two local buffers of this size.
  double rounding = 0;  ///< The largest error in `seconds` that a log's rounding may have caused.
  int line = 0;         ///< The line of the log, or 0 if the measurement was not imported.
};

/// The machine that a measurement was taken on.
struct Machine {
  std::string hardware{};       ///< The processor or GPUs, or empty if a log does not name them.
  std::string host{};           ///< The host's name. Only imported measurements have one.
  bool oversubscribed = false;  ///< Whether there were more ranks than cores or GPUs.
};

/// The times of one target over a range of sizes, for one collective, world, type and operator.
struct Sweep {
  std::string target{};
  std::string collective{};
  int ranks = 0;
  std::string dtype{};
  std::string op{};           ///< The operator, or "none" if the collective does not reduce.
  std::optional<int> root{};  ///< It is set only in a run that has a sweep for every root.
  /// The flags of `bench` that change what is timed, such as "-m 4 -G 10". Most runs have none.
  std::string flags{};
  OverRanks over_ranks = OverRanks::slowest;  ///< Whose time each measurement gives.
  Status verdict = Status::pass;
  bool complete = true;  ///< False if the run was cut off.
  Machine machine{};
  std::string source{};  ///< Where an imported sweep starts, such as "a.log:12".
  std::string time{};    ///< When an imported sweep ran.
  std::optional<double> link_bandwidth{};
  std::string link_source{};  ///< "given", or how `link_bandwidth` was measured.
  std::vector<Measurement> measurements{};

  /// Appends a measurement, and computes its bandwidths.
  Measurement& add(std::uint64_t bytes, bool in_place, double seconds);
  /// Returns a copy with no measurements.
  Sweep identity() const;
  /// The targets may differ, and so may the flags, since some mean nothing to a target.
  bool has_same_calls(const Sweep& other) const;
  /// Fits one latency and bandwidth to the in-place and out-of-place times together.
  std::optional<Fit> fit() const;
  /// Returns text such as "all_reduce  f32 sum  2 ranks".
  std::string describe() const;
  /// Returns the end of that text, which names the root and the flags if there are any.
  std::string describe_variant() const;
};

/// The step time of one configuration in the training benchmark.
struct TrainingMeasurement {
  std::string target{};
  std::string study{};  ///< "weak", "strong", "no-overlap", "bucket" or "accumulate".
  std::string strategy{};
  int ranks = 0;
  std::uint64_t batch = 0;  ///< The rows in one step, summed over all ranks.
  std::uint64_t accumulate = 1;
  std::uint64_t bucket_bytes = 0;
  Status verdict = Status::pass;  ///< The times below are set only if this is a pass.
  Machine machine{};
  double seconds = 0;  ///< The time of one step on the slowest rank.
  std::vector<double> samples{};
  std::vector<MachineProbe> probes{};
  std::vector<double> working_seconds{};  ///< Each rank's step time, less the time that it waited.
  double waiting_seconds = 0;             ///< The waiting time of the rank that waits least.
  std::optional<double> efficiency{};     ///< The weak or strong scaling efficiency.
  /// The share of the communication time that overlap hides.
  std::optional<double> hidden_share{};

  std::size_t slowest_rank() const;
  /// Returns text such as "train ddp  weak  2 ranks  batch 64 in 1 part  buckets of 1 MiB".
  std::string describe() const;
};

struct SpeedResults {
  bool imported = false;
  std::vector<Sweep> sweeps{};
  std::vector<TrainingMeasurement> training{};
  std::vector<std::string> warnings{};
  /// How many cores other programs kept busy, if that was enough to warn of.
  std::optional<double> busy_cores{};
  bool lost_runs = false;  ///< Whether a log has a run that ended before its first row.
  /// Whether wrong results were reported that belong to none of the sweeps.
  bool shows_wrong_results = false;

  bool is_wrong() const;
  bool is_complete() const;
};

/// How many times as fast the first target is as another, from interleaved repetitions.
struct Speedup {
  struct AtSize {
    const Measurement* ours;  ///< The first target's measurement.
    double ratio;
    Interval interval;
  };

  const Sweep* first;
  const Sweep* other;
  std::vector<AtSize> sizes;
  double geometric_mean;
  Interval interval;

  /// Returns the geometric mean of the ratios of one placement, if that was timed.
  std::optional<double> mean_for(bool in_place) const;
};

/// Compares the first target with each of the others. The speedups point into `results`, which must
/// outlive them.
std::vector<Speedup> speedups(const SpeedResults& results);

}  // namespace lockstep
