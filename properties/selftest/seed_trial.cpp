#include "properties/selftest/seed_trial.hpp"

#include <array>

#include "properties/cases/simulated_cases.hpp"
#include "properties/findings/case_runner.hpp"

namespace lockstep {

void try_many_seeds(Runner& runner, std::uint64_t first_seed, CheckReport& report) {
  constexpr std::array worlds{2, 3, 4, 8};
  // Over all ranks. On 2 and 3 ranks, this reaches every planted kernel's path for large sizes.
  constexpr std::size_t large_bytes = 96 << 10;
  constexpr std::size_t small_bytes = 2 << 10;

  const Stopwatch watch;
  CaseRunner case_runner(runner, "");
  for (std::size_t i = 0; i < seeds_for_a_sound_kernel && report.findings.empty(); ++i) {
    const int world = worlds.at(i * worlds.size() / seeds_for_a_sound_kernel);
    const Scope scope{.seed = first_seed + i};
    const SupportedCases supported(scope, runner.capabilities(), world);
    SimulatedCases cases(supported);
    for (const auto& [stage, tried] :
         {std::pair{Stage::sequences, cases.sequence(small_bytes)},
          {Stage::sequences, cases.sequence(large_bytes / static_cast<std::size_t>(world))},
          {Stage::graphs, cases.graphs(small_bytes)}}) {
      const Verdict verdict = case_runner.run(tried, {});
      if (verdict.unsupported) throw EnvironmentError("it declined a call that it declares");
      report.add(stage, tried, verdict, false);
      for (const Symptom& symptom : verdict.symptoms)
        report.findings.push_back({.symptom = symptom, .tried = tried});
    }
  }
  report.seconds = watch.seconds();
}

}  // namespace lockstep
