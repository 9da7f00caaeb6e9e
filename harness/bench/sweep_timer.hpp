#pragma once

#include <deque>

#include "collectives/support/random.hpp"
#include "harness/bench/bench_target.hpp"
#include "harness/bench/sweep_plan.hpp"

namespace lockstep {

/// A batch should be long enough for the clock to resolve, and short enough that other processes
/// rarely interrupt it.
constexpr double batch_seconds = 0.5e-3;

/// One target at one size and placement.
struct SweepPoint {
  std::size_t bench_target;
  std::size_t sweep;
  Call call;
  CallStyle style;
  std::size_t calls = 0;  ///< The groups of calls in a batch; 0 until it is calibrated.
  double estimate = 0;    ///< The estimated seconds for one group.
  std::vector<double> samples{};
  std::vector<MachineProbe> probes{};
  std::vector<double> call_seconds{};
  std::vector<double> reference_ratios{};
  std::optional<std::uint64_t> sent_bytes{};

  /// The number of times that a batch runs for each time that it is measured.
  double launches() const {
    return static_cast<double>(std::max<std::size_t>(style.graph_launches, 1));
  }
};

/// Times and judges the points of a benchmark at one world size. Its users choose the order.
class SweepTimer {
 public:
  /// The first two arguments must outlive this object.
  SweepTimer(std::deque<BenchTarget>& bench_targets, const SweepPlan& plan, int ranks);

  /// Returns the points of each size and placement, with one for each target that has such a call.
  std::vector<std::span<SweepPoint>> turns();
  const Sweep& sweep_of(const SweepPoint& point) const { return sweeps_[point.sweep]; }
  std::string label(const SweepPoint& point) const;

  /// Finds how many calls make a batch at each point. These runs check what the timed ones cannot.
  void calibrate(const BenchProgress& progress);
  /// Sizes the point's batches to last about `duration`, if a group of calls takes `seconds`.
  void size_batch(SweepPoint& point, double seconds, double duration = batch_seconds) const;
  void shut_down_workers();
  void probe_links();

  /// Asks for `calls` groups in each batch, and for as many batches as fit in `seconds`.
  TimedCall request_for(const SweepPoint& point, std::size_t calls, double seconds) const;
  /// Times and judges one point. Returns nothing if the target has been disqualified or has
  /// declined the call.
  std::optional<Timing> time_point(SweepPoint& point, bool is_timed, TimedCall request);

  /// Moves the sweeps into `results`. One is complete if each point has `repetitions` samples.
  void report(std::size_t repetitions, SpeedResults& results);

 private:
  void add_sweeps(Call call);
  bool is_left_out(const Call& call, const Capabilities& capabilities) const;
  Sweep new_sweep(const Call& call, const BenchTarget& bench_target) const;
  bool times_single_calls(const SweepPoint& point) const;
  Reference reference_for(const SweepPoint& point) const;
  Case case_for(const SweepPoint& point, bool is_timed);
  void require_memory(const ProcessRunner& runner, const Case& tried);
  void probe_link(std::size_t index);
  void set_link(Sweep& sweep, const BenchTarget& bench_target) const;

  std::deque<BenchTarget>& bench_targets_;
  const SweepPlan& plan_;
  int ranks_;
  Random random_{plan_.seed};
  std::vector<Sweep> sweeps_;
  std::vector<SweepPoint> points_;
  /// Where in `points_` each size and placement ends. Its targets are timed close together.
  std::vector<std::size_t> ends_of_turns_;
  /// The link's bandwidth, by target and repetition.
  std::vector<std::vector<double>> links_;
  std::size_t largest_bytes_ = 0;
};

}  // namespace lockstep
