#pragma once

#include "harness/results/machine_probe.hpp"
#include "harness/results/results.hpp"
#include "harness/results/statistics.hpp"

// What `bench` measures and `import` reads. Units are bytes and seconds. Names are text, since a
// log may hold collectives and types that Lockstep does not run.
namespace lockstep {

/// busbw / algbw, as nccl-tests defines it.
double bus_factor(std::string_view collective, int ranks);

struct Measurement {
  std::uint64_t bytes = 0;  ///< Of the larger buffer.
  bool in_place = false;
  double seconds = 0;
  double algbw = 0;
  double busbw = 0;
  std::optional<std::uint64_t> wrong{};  ///< Elements; empty if unchecked.
  std::vector<double> samples{};         ///< One for each repetition; `seconds` is their median.
  std::vector<MachineProbe> probes{};    ///< One for each sample, or none.
  std::optional<double> p99{};           ///< Of single calls.
  std::optional<std::uint64_t> sent_bytes{};  ///< By the busiest rank.
  std::optional<double> bare_seconds{};       ///< In a bare loop of MPI_Allreduce.
  std::optional<double> local_add_seconds{};  ///< Of adding two local buffers of this size.
  double rounding = 0;  ///< How far a log's few digits may have moved `seconds`.
  int line = 0;         ///< In the log.
};

/// Where something ran.
struct Machine {
  std::string hardware{};  ///< Empty if a log does not say.
  std::string host{};      ///< From a log.
  bool oversubscribed = false;
};

/// One run over the sizes.
struct Sweep {
  std::string target{};
  std::string collective{};
  int ranks = 0;
  std::string dtype{};
  std::string op{};  ///< "none" where nothing is reduced.
  Status verdict = Status::pass;
  bool complete = true;
  Machine machine{};
  std::string source{};  ///< "a.log:12", for one that was imported.
  std::string time{};    ///< Of one that was imported.
  std::optional<double> link_bandwidth{};
  std::string link_source{};
  std::vector<Measurement> measurements{};

  /// Works out the bandwidths.
  Measurement& add(std::uint64_t bytes, bool in_place, double seconds);
  /// Over both placements.
  std::optional<Fit> fit() const;
  /// "all_reduce  f32 sum  2 ranks"
  std::string describe() const;
};

/// One setting of the trainer suite.
struct TrainingMeasurement {
  std::string target{};
  std::string study{};  ///< "weak", "strong", "no-overlap", "bucket" or "accumulate".
  std::string strategy{};
  int ranks = 0;
  std::uint64_t batch = 0;  ///< Rows in a step, over all ranks.
  std::uint64_t accumulate = 1;
  std::uint64_t bucket_bytes = 0;
  Status verdict = Status::pass;  ///< Only a pass has figures.
  Machine machine{};
  double seconds = 0;  ///< Of a step, on the slowest rank.
  std::vector<double> samples{};
  std::vector<MachineProbe> probes{};
  std::vector<double> working_seconds{};  ///< By rank: the step less its waiting.
  double waiting_seconds = 0;             ///< Of the rank that waits least.
  std::optional<double> efficiency{};     ///< Of weak or strong scaling.
  std::optional<double> hidden_share{};   ///< Of the communication, by overlap.

  std::size_t slowest_rank() const;
  /// "train ddp  weak  2 ranks  batch 64"
  std::string describe() const;
};

struct SpeedResults {
  bool imported = false;
  std::vector<Sweep> sweeps{};
  std::vector<TrainingMeasurement> training{};
  std::vector<std::string> warnings{};
  bool lost_runs = false;            ///< A log has a run that ended before its first row.
  bool shows_wrong_results = false;  ///< Somewhere that no sweep stands for.

  bool is_wrong() const;
  bool is_complete() const;
};

/// How many times as fast the first target is as another, from repetitions taken side by side.
struct Speedup {
  struct AtSize {
    const Measurement* ours;
    double ratio;
    Interval interval;
  };

  const Sweep* first;
  const Sweep* other;
  std::vector<AtSize> sizes;
  double geometric_mean;
  Interval interval;
};

/// The results must outlive these.
std::vector<Speedup> speedups(const SpeedResults& results);

}  // namespace lockstep
