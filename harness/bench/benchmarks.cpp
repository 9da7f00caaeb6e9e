#include "harness/bench/benchmarks.hpp"

#include <benchmark/benchmark.h>

#include <exception>

namespace lockstep {
namespace {

class BenchmarkCollector final : public benchmark::BenchmarkReporter {
 public:
  BenchmarkCollector(const std::vector<Benchmark>& benchmarks, const std::vector<bool>& failed)
      : benchmarks_(benchmarks), failed_(failed) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      const std::size_t index = std::stoul(run.run_name.function_name);
      if (failed_[index]) continue;
      benchmarks_[index].report(static_cast<std::size_t>(run.iterations),
                                run.real_accumulated_time / static_cast<double>(run.iterations));
    }
  }

 private:
  const std::vector<Benchmark>& benchmarks_;
  const std::vector<bool>& failed_;
};

}  // namespace

void run_benchmarks(const std::vector<Benchmark>& benchmarks, double min_seconds) {
  if (benchmarks.empty()) return;
  std::exception_ptr thrown;
  std::vector<bool> failed(benchmarks.size());
  for (std::size_t index = 0; index < benchmarks.size(); ++index) {
    const auto body = [&, index](benchmark::State& state) {
      while (state.KeepRunningBatch(state.max_iterations)) {
        std::optional<double> seconds;
        try {
          if (!thrown)
            seconds = benchmarks[index].run(static_cast<std::size_t>(state.max_iterations));
        } catch (const std::exception&) {
          thrown = std::current_exception();
        }
        failed[index] = !seconds;
        if (!seconds) return state.SkipWithError("no time");
        state.SetIterationTime(*seconds);
      }
    };
    auto* entry = benchmark::RegisterBenchmark(std::to_string(index).c_str(), body);
    entry->UseManualTime()->Repetitions(1);
    if (const auto iterations = benchmarks[index].iterations) {
      entry->Iterations(static_cast<benchmark::IterationCount>(*iterations));
    } else {
      entry->MinTime(min_seconds);
    }
  }
  BenchmarkCollector reporter(benchmarks, failed);
  benchmark::RunSpecifiedBenchmarks(&reporter, ".");
  benchmark::ClearRegisteredBenchmarks();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace lockstep
