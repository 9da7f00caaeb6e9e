#pragma once

#include "harness/bench/gate.hpp"
#include "harness/output/text/console.hpp"
#include "harness/results/results_file.hpp"

namespace lockstep {

/// The flags of `lockstep bench --against`.
struct GateOptions {
  std::string against{};  ///< If it is empty, there is no gate.
  ComparisonRules rules{};
  std::optional<double> seconds{};
  std::string markdown{};
  /// The last flag given that means something only with --against.
  std::string flag_for_gate{};
};

/// The part of a benchmark that holds a new target to an old one. Its time counts from its
/// construction.
class GateRun {
 public:
  /// `options` must outlive this object.
  explicit GateRun(const GateOptions& options) : options_(options), comparison_{options.rules} {}

  void measure(std::deque<BenchTarget>& new_and_old, const SweepPlan& plan,
               const std::vector<int>& worlds, std::size_t max_rounds, MachineLoad& load,
               SpeedResults& results, const BenchProgress& progress);
  /// Takes the targets' own verdicts into account. Either may be missing from the list.
  void conclude(std::deque<BenchTarget>& new_and_old, bool strict);

  void print(Console& console) const;
  void add_to(Json& document) const;
  /// Writes the Markdown, and returns the exit code. `code` is the new target's own.
  int finish(int code) const;

 private:
  const GateOptions& options_;
  Stopwatch watch_;
  Comparison comparison_;
  bool strict_ = false;
};

}  // namespace lockstep
