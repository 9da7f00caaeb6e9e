#include <cmath>
#include <random>

#include "collectives/support/files.hpp"
#include "harness/compare/baselines.hpp"
#include "harness/compare/comparison_text.hpp"
#include "harness/compare/history.hpp"
#include "harness/import/import.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class Compare : public Program {
 protected:
  /// Simulates a sweep of twenty sizes with seven repetitions each. The arguments are the standard
  /// deviations of the logarithm of the time.
  SpeedResults simulated(double between_runs, double between_repetitions) {
    Sweep sweep{"ring", "all_reduce", 2, "f32", "sum"};
    sweep.machine.hardware = "a CPU";
    for (std::uint64_t bytes = 8; bytes < 8 << 20; bytes *= 2) {
      const double time = (1e-6 + static_cast<double>(bytes) / 1e10) * noise(between_runs);
      std::vector<double> samples(7);
      for (double& one : samples) one = time * noise(between_repetitions);
      sweep.add(bytes, false, median(samples)).samples = samples;
    }
    return {.sweeps = {sweep}};
  }

  std::vector<NamedResults> baselines(std::size_t count, double between_runs, double within) {
    std::vector<NamedResults> all(count);
    for (NamedResults& one : all) one = {"old", simulated(between_runs, within)};
    return all;
  }

  static SpeedResults slowed(SpeedResults results, std::size_t index, double factor) {
    Measurement& m = results.sweeps[0].measurements.at(index);
    m.seconds *= factor;
    for (double& one : m.samples) one *= factor;
    return results;
  }

  static SpeedResults all_slowed(SpeedResults results, double factor) {
    for (std::size_t index = 0; index < results.sweeps[0].measurements.size(); ++index)
      results = slowed(results, index, factor);
    return results;
  }

 private:
  double noise(double deviation) { return std::exp(deviation * normal_(random_)); }

  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

TEST_F(Compare, UnchangedRunsRarelyAlarm) {
  for (const auto& [count, between_runs, within] :
       {std::tuple{1U, 0.0, 0.1}, {1U, 0.05, 0.1}, {2U, 0.1, 0.01}, {9U, 0.1, 0.01}}) {
    int alarms = 0;
    for (int trial = 0; trial < 300; ++trial) {
      alarms += compare(baselines(count, between_runs, within), simulated(between_runs, within), {})
                    .exit_code(false);
    }
    EXPECT_LE(alarms, 9) << count << " baselines";
  }
}

TEST_F(Compare, OneSlowSizeIsFlaggedAndASpeedUpNeverIs) {
  for (std::size_t index = 0; index < 20; ++index) {
    const auto old = baselines(1 + index % 5, 0.002, 0.004);
    const SpeedResults fresh = simulated(0.002, 0.004);
    const Comparison slower = compare(old, slowed(fresh, index, 1.06), {});
    EXPECT_EQ(slower.count(Change::slower), 1);
    EXPECT_EQ(slower.runs[0].sizes[index].change, Change::slower);
    EXPECT_EQ(compare(old, slowed(fresh, index, 1.06), {.min_effect = 0.1}).exit_code(true), 0);
    EXPECT_EQ(compare(old, slowed(fresh, index, 0.5), {}).exit_code(true), 0);
  }
}

TEST_F(Compare, ASlowerMachineExcusesOnlyTheSlowdownThatItExplains) {
  auto old = baselines(1, 0, 0.001);
  old[0].results.sweeps[0].measurements[0].probes.assign(7, {30e-9, 40e-6});
  SpeedResults fresh = simulated(0, 0.001);
  fresh.sweeps[0].measurements[0].probes.assign(7, {30e-9, 60e-6});
  EXPECT_EQ(compare(old, slowed(fresh, 0, 1.45), {}).count(Change::unclear), 1);
  EXPECT_EQ(compare(old, slowed(fresh, 0, 1.6), {}).count(Change::slower), 1);
}

TEST_F(Compare, AFasterMachineMayHideASlowdown) {
  auto old = baselines(1, 0, 0.001);
  SpeedResults fresh = simulated(0, 0.001);
  EXPECT_EQ(compare(old, fresh, {}).conclusion(false), Conclusion::no_regression);
  old[0].results.sweeps[0].measurements[0].probes.assign(7, {90e-9, 40e-6});
  fresh.sweeps[0].measurements[0].probes.assign(7, {30e-9, 40e-6});
  EXPECT_EQ(compare(old, fresh, {}).conclusion(false), Conclusion::inconclusive);
}

TEST_F(Compare, WhatCouldNotHaveBeenSeenIsInconclusive) {
  const auto old = baselines(1, 0, 1.0);
  const SpeedResults fresh = slowed(simulated(0, 1.0), 3, 14.62);
  const Comparison comparison = compare(old, fresh, {});
  EXPECT_EQ(comparison.exit_code(false), 0);
  for (const std::string& text :
       {format_markdown(comparison, false), joined(format_comparison(comparison, false, false))}) {
    EXPECT_THAT(text, HasSubstr("inconclusive"));
    EXPECT_THAT(text, testing::ContainsRegex("64 B.*undecided"));
    EXPECT_THAT(text, testing::Not(HasSubstr("no regression")));
  }
  EXPECT_EQ(compare(old, fresh, {.must_detect = 0.1}).exit_code(false), 3);
}

TEST_F(Compare, MustDetectAsksForNoMoreThanItNames) {
  const auto old = baselines(5, 0.015, 0.01);
  const SpeedResults fresh = simulated(0.015, 0.01);
  EXPECT_EQ(compare(old, fresh, {.must_detect = 0.03}).exit_code(false), 3);
  EXPECT_EQ(compare(old, fresh, {.must_detect = 0.15}).conclusion(false),
            Conclusion::no_regression);
}

TEST_F(Compare, ARealSlowdownIsRarelyRuledOut) {
  for (const std::size_t count : {1U, 2U, 5U}) {
    int passes = 0;
    for (int trial = 0; trial < 200; ++trial) {
      const Comparison comparison =
          compare(baselines(count, 0.003, 0.006), slowed(simulated(0.003, 0.006), 7, 1.03), {});
      passes += comparison.conclusion(false) == Conclusion::no_regression ? 1 : 0;
    }
    EXPECT_LE(passes, 4) << count << " baselines";
  }
}

TEST_F(Compare, AWholeSweepShowsWhatNoSizeDoes) {
  const Comparison comparison =
      compare(baselines(9, 0.05, 0.01), all_slowed(simulated(0.05, 0.01), 1.06), {});
  EXPECT_EQ(comparison.count(Change::slower), 0);
  EXPECT_EQ(comparison.slower_sweeps(), 1);
  EXPECT_EQ(comparison.exit_code(false), 1);
}

TEST_F(Compare, TheTimesShownAreThoseOfTheRuns) {
  auto old = baselines(1, 0, 0.3);
  SpeedResults fresh = simulated(0, 0.3);
  Measurement& m = fresh.sweeps[0].measurements[0];
  old[0].results.sweeps[0].measurements[0].probes.assign(7, {30e-9, 40e-6});
  m.probes.assign(3, {30e-9, 40e-6});
  m.probes.resize(7, {300e-9, 40e-6});
  const ComparedSize size = compare(old, fresh, {}).runs[0].sizes[0];
  EXPECT_EQ(size.seconds, m.seconds);
  EXPECT_EQ(size.baseline_seconds, old[0].results.sweeps[0].measurements[0].seconds);
}

TEST_F(Compare, AReferenceTakesTheMachineOutOfTheComparison) {
  const auto run_on_machine = [&](double machine, double own) {
    SpeedResults results = all_slowed(simulated(0, 0.003), machine * own);
    results.sweeps.push_back(all_slowed(simulated(0, 0.003), 3 * machine).sweeps[0]);
    results.sweeps[1].target = "mpi";
    return results;
  };
  const std::vector<NamedResults> old{{"a", run_on_machine(1, 1)}, {"b", run_on_machine(1.7, 1)}};
  const ComparisonRules rules{.reference = "mpi"};
  EXPECT_EQ(compare(old, run_on_machine(2.5, 1), rules).conclusion(false),
            Conclusion::no_regression);
  const SpeedResults slower = run_on_machine(0.5, 1.1);
  EXPECT_EQ(compare(old, slower, rules).count(Change::slower), 20);
  EXPECT_EQ(compare(old, slower, rules).runs[0].sizes[0].seconds,
            slower.sweeps[0].measurements[0].seconds);
  EXPECT_THAT(refusal([&] { compare(baselines(1, 0, 0.1), slower, rules); }),
              HasSubstr("old has timed ring; each run must time 'mpi'"));
}

TEST_F(Compare, AHistoryMarksEachChangeOnceAtItsCommit) {
  std::vector<DatedResults> runs;
  for (const char day : {'5', '1', '3', '2', '6', '4'}) {
    const double factor = day >= '3' && day <= '5' ? 1.2 : 1;
    runs.push_back({{"run", slowed(simulated(0.002, 0.004), 17, factor)},
                    {std::string("commit") + day, "main"},
                    std::string("2026-03-0") + day});
  }
  runs.push_back(
      {{"run", slowed(simulated(0.002, 0.004), 2, 3)}, {"elsewhere", "topic"}, "2026-03-04"});
  const std::vector<History> histories = histories_of(runs, {});
  ASSERT_EQ(histories.size(), 1);
  Words changes;
  for (const auto& [key, points] : histories[0].sizes) {
    for (const History::Point& point : points) {
      if (!point.compared || !point.is_change()) continue;
      changes.push_back(joined({histories[0].steps[point.step], byte_size(key.second),
                                name_of(point.compared->change)}));
    }
  }
  EXPECT_THAT(changes, testing::ElementsAre("commit3, 1 MiB, slower", "commit6, 1 MiB, faster"));
}

TEST_F(Compare, OtherHardwareOrWorldsAreRefusedUnlessForced) {
  const auto old = baselines(1, 0, 0.001);
  SpeedResults fresh = simulated(0, 0.001);
  fresh.sweeps[0].machine.hardware = "another CPU";
  EXPECT_THAT(refusal([&] { compare(old, fresh, {}); }), HasSubstr("hardware differs"));
  fresh.sweeps[0].ranks = 4;
  EXPECT_THAT(refusal([&] { compare(old, fresh, {}); }), HasSubstr("worlds differ"));
  EXPECT_EQ(compare(old, fresh, {.force = true}).count(), 20);
  fresh.sweeps[0].dtype = "f64";
  EXPECT_THAT(refusal([&] { compare(old, fresh, {.force = true}); }), HasSubstr("in common"));
}

TEST_F(Compare, MissingSizesAndWrongResultsAreReported) {
  const auto old = baselines(1, 0, 0.001);
  SpeedResults fresh = simulated(0, 0.001);
  fresh.sweeps[0].measurements.pop_back();
  EXPECT_THAT(compare(old, fresh, {}).missing, testing::ElementsAre(HasSubstr(": 4 MiB")));
  EXPECT_EQ(compare(old, fresh, {}).exit_code(false), 0);
  EXPECT_EQ(compare(old, fresh, {}).conclusion(false), Conclusion::inconclusive);
  EXPECT_EQ(compare(old, fresh, {}).exit_code(true), 1);
  fresh.sweeps[0].verdict = Status::skipped;
  EXPECT_EQ(compare(old, fresh, {}).exit_code(false), 3);
  fresh.sweeps[0].verdict = Status::fail;
  EXPECT_EQ(compare(old, fresh, {}).exit_code(false), 1);
}

TEST_F(Compare, NamesStayTextInMarkdown) {
  auto old = baselines(1, 0, 0.001);
  SpeedResults fresh = slowed(simulated(0, 0.001), 0, 2);
  fresh.sweeps[0].target = old[0].results.sweeps[0].target = "`<b>@all";
  const std::string text = format_markdown(compare(old, fresh, {}), false);
  EXPECT_THAT(text, HasSubstr("`` `<b>@all  all_reduce  f32 sum  2 ranks ``"));
  EXPECT_THAT(text, testing::ContainsRegex("\\| 8 B \\|.*SLOWER"));
}

TEST_F(Compare, StoredResultsAndRawLogsAreReadAlike) {
  EXPECT_EQ(run({"compare", sample("bench-1.json"), "--to", sample("bench-1.json")}).code, 0);
  std::string log = read_file(sample("nccl-2025.log"), 1 << 20);
  log.replace(log.find("1361.68"), 7, "1500.00");
  const Ended ended = run_with_json({"compare", sample("import-1.json"), "--to",
                                     folder.write("new.log", log), "--markdown", "pr.md"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_EQ(results()["regressions"].integer(0, 99), 1);
  EXPECT_THAT(read_file(folder / "pr.md", 1 << 20), HasSubstr("| 128 MiB | in place |"));
}

TEST_F(Compare, APublishedFleetIsQuietUntilASizeIsFivePercentSlower) {
  LOCKSTEP_NEEDS_PUBLIC("nccl-tests");
  std::vector<NamedResults> fleet;
  for (const auto& entry : std::filesystem::directory_iterator(public_data("nccl-tests"))) {
    if (entry.path().filename().string().starts_with("fleet_"))
      fleet.push_back({entry.path(), read_speeds(entry.path(), {})});
  }
  ASSERT_EQ(fleet.size(), 10);
  std::size_t alarms = 0;
  for (std::size_t turn = 0; turn < fleet.size(); ++turn) {
    std::rotate(fleet.begin(), fleet.begin() + 1, fleet.end());
    const std::vector others(fleet.begin() + 1, fleet.end());
    const SpeedResults& node = fleet[0].results;
    alarms += static_cast<std::size_t>(compare(others, node, {}).exit_code(false));
    for (std::size_t index = 0; index < node.sweeps[0].measurements.size(); ++index)
      EXPECT_EQ(compare(others, slowed(node, index, 1.05), {}).exit_code(false), 1) << index;
  }
  EXPECT_EQ(alarms, 0);
}

}  // namespace
}  // namespace lockstep
