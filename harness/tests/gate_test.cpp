// `bench --against`. Its rates are tested on seeded times, and the program only on differences so
// large that no load can hide them.

#include <cmath>
#include <random>
#include <thread>

#include "collectives/support/files.hpp"
#include "harness/bench/machine_load.hpp"
#include "harness/bench/rank_times.hpp"
#include "harness/compare/side_by_side.hpp"
#include "harness/control/cores.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Runs gates on made-up times, and looks after every round as the real one does.
class SeededGate : public testing::Test {
 protected:
  static constexpr std::size_t sizes = 8;

  /// Counts the gates that reach the conclusion, if `factor` gives each size's true ratio.
  int count(Conclusion conclusion, int trials, const ComparisonRules& rules,
            const std::function<double(std::size_t)>& factor) {
    int found = 0;
    for (int trial = 0; trial < trials; ++trial)
      found += gate(rules, factor).conclusion(false) == conclusion ? 1 : 0;
    return found;
  }

  /// Returns a factor that doubles every fourth turn of one size, and leaves the median alone.
  auto stalls() {
    return [this](std::size_t size) { return size == 2 && random_() % 4 == 0 ? 2.0 : 1.0; };
  }

  std::size_t rounds = 40;
  std::size_t pairs_in_a_round = 1;
  double disturbance = 0.4;

 private:
  Comparison gate(const ComparisonRules& rules, const std::function<double(std::size_t)>& factor) {
    std::vector<PairedSize> times(sizes);
    Comparison comparison{rules};
    std::vector<bool> wanted(sizes, true);
    for (std::size_t round = 0; round < rounds; ++round) {
      // A launch has its own luck at all sizes, and one pair in ten is badly disturbed.
      const double launch = 0.01 * normal_(random_);
      for (std::size_t size = 0; size < sizes; ++size) {
        if (!wanted[size]) continue;
        std::vector<PairedTimes> pairs(pairs_in_a_round);
        for (PairedTimes& pair : pairs) {
          const double noise = (random_() % 10 == 0 ? disturbance : 0.02) * normal_(random_);
          const double ratio = factor(size) * std::exp(launch);
          pair = {ratio * std::exp(std::max(noise, 0.0)), std::exp(std::max(-noise, 0.0))};
        }
        times[size].by_round[round] = RoundTimes::of(pairs);
      }
      comparison.runs = {compare_side_by_side(
          times, {rules.level_for_a_size(sizes), rules.level_for_a_sweep(1)}, rules)};
      wanted = sizes_still_wanted(times, comparison.runs[0], rules);
      // Stopping at the first alarm is the worst that any rule for stopping can do.
      if (comparison.exit_code(false) == 1 || std::ranges::count(wanted, true) == 0) break;
    }
    return comparison;
  }

  std::mt19937 random_{1};
  std::normal_distribution<double> normal_;
};

TEST_F(SeededGate, RepeatedLooksKeepTheRateOfFalseAlarms) {
  // With no minimum effect, nothing but the confidence sequence holds the rate down.
  EXPECT_LE(count(Conclusion::failed, 300, {.min_effect = 0}, [](std::size_t) { return 1; }), 3);
}

TEST_F(SeededGate, AnUnchangedTargetPasses) {
  // A disturbed turn of the new target looks like a stall, until enough others outweigh it.
  rounds = 70;
  EXPECT_GE(count(Conclusion::no_regression, 40, {}, [](std::size_t) { return 1; }), 34);
}

TEST_F(SeededGate, FivePercentIsFlaggedAtAllSizesOrAtOne) {
  EXPECT_EQ(count(Conclusion::failed, 40, {}, [](std::size_t) { return 1.05; }), 40);
  EXPECT_GE(
      count(Conclusion::failed, 40, {}, [](std::size_t size) { return size == 2 ? 1.05 : 1; }), 38);
}

TEST_F(SeededGate, TheMinimumEffectIsRarelyRuledOutWhereItIsReal) {
  EXPECT_LE(count(Conclusion::no_regression, 200, {},
                  [](std::size_t size) { return size == 2 ? 1.03 : 1; }),
            2);
}

TEST_F(SeededGate, StallsInAFewTurnsAreFlagged) {
  pairs_in_a_round = 12;
  EXPECT_GE(count(Conclusion::failed, 40, {}, stalls()), 38);
  EXPECT_LE(count(Conclusion::failed, 100, {.min_effect = 0}, [](std::size_t) { return 1; }), 1);
}

TEST_F(SeededGate, StallsThatAreTooFewToFlagAreNotRuledOut) {
  disturbance = 0.02;
  EXPECT_LE(count(Conclusion::no_regression, 300, {}, stalls()), 3);
}

TEST_F(SeededGate, LessThanTheMinimumEffectPasses) {
  EXPECT_EQ(
      count(Conclusion::no_regression, 40, {.min_effect = 0.15}, [](std::size_t) { return 1.05; }),
      40);
}

TEST(GateTimes, AChangeOfTheMachineBetweenTwoTurnsIsLeftOut) {
  EXPECT_DOUBLE_EQ(median_pair({{1, 1}, {3, 1}, {3, 3}}).ratio(), 1);
  EXPECT_EQ(undisturbed_time({.batches = {9, 1, 8, 7, 1, 4}, .preempted = {0, 2, 3}}), 2);
  EXPECT_EQ(undisturbed_time({.batches = {9, 8}, .preempted = {0, 1}}), 8);
}

TEST(GateTimes, BusyCoresAreNoticed) {
  std::vector<std::jthread> others(own_processors().size());
  for (std::jthread& other : others) {
    other = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) continue;
    });
  }
  // A container's quota may stop all its threads for a moment, so one look may not be enough.
  bool noticed = false;
  for (int look = 0; look < 20 && !noticed; ++look) {
    MachineLoad load;
    EXPECT_FALSE(load.busy_cores());
    load.sample();
    noticed = load.busy_cores().has_value();
  }
  EXPECT_TRUE(noticed);
}

class Against : public Program {
 protected:
  Ended gate(const std::string& ours, const std::string& theirs, const Words& more = {}) {
    Words words{"bench", ours, "--against", theirs, "-b",         "12",
                "-e",    "12", "-d",        "i32",  "--markdown", "pr.md"};
    words.insert(words.end(), more.begin(), more.end());
    return run_with_json(words);
  }

  std::string markdown() const { return read_file(folder / "pr.md", 1 << 20); }
  std::string conclusion() const { return results()["comparison"]["conclusion"].text(); }

  /// The slow one sleeps for 50 ms in each call.
  const std::string sound = built("libtest_plugin.so") + ":sound";
  const std::string slow = built("libtest_plugin.so") + ":slow";
  const Words one_size{"--placement", "in-place", "--link-bandwidth", "1GB/s", "--time", "10m"};
};

TEST_F(Against, ASlowerTargetFails) {
  const Ended ended = gate(slow, sound, one_size);
  EXPECT_EQ(ended.code, 1) << ended.out << ended.err;
  EXPECT_THAT(markdown(), testing::ContainsRegex("\\| 12 B \\| in place \\|.*SLOWER"));
  EXPECT_THAT(run({"report", "results.json", "--html", "-"}).out,
              HasSubstr("1 failed (bench --against)"));
}

TEST_F(Against, AFasterTargetPasses) {
  EXPECT_EQ(gate(sound, slow, one_size).code, 0);
  EXPECT_EQ(conclusion(), "no regression");
}

TEST_F(Against, TooFewRoundsAreInconclusive) {
  const Ended ended = gate("ring", "ring", {"-N", "2"});
  EXPECT_EQ(ended.code, 0);
  EXPECT_EQ(conclusion(), "inconclusive");
  EXPECT_THAT(ended.out + markdown(), Not(HasSubstr("no regression")));
  EXPECT_EQ(results()["sweeps"].at(1)["target"].text(), "ring (old)");
  EXPECT_EQ(gate("ring", "ring", {"--time", "1ms", "--must-detect", "10%"}).code, 3);
  EXPECT_EQ(results()["measurements"].size(), 4);
}

TEST_F(Against, OnlyTheNewTargetFailsTheBuildByBeingWrong) {
  EXPECT_EQ(gate("planted:lost-tail", "ring").code, 1);
  EXPECT_THAT(markdown(), HasSubstr("Wrong results"));
  EXPECT_EQ(gate("ring", "planted:lost-tail").code, 3);
  EXPECT_THAT(markdown(), HasSubstr("the old target is wrong"));
}

TEST_F(Against, WhatTheNewTargetHasDroppedIsMissing) {
  gate(sound, "ring", {"-N", "1", "-d", "f32", "--allow-skips"});
  EXPECT_THAT(markdown(), testing::ContainsRegex("Missing: .*f32"));
  EXPECT_EQ(conclusion(), "inconclusive");
}

TEST_F(Against, TheLimitOnSizesGoesByItsOwnDefaultRange) {
  // The second target is refused only after the sizes, which up to 128 MiB would be too many.
  EXPECT_THAT(run({"bench", "ring", "--against", "rign", "-i", "4K"}).err, HasSubstr("rign"));
  EXPECT_THAT(run({"bench", "ring", "--against", "rign", "-i", "1K"}).err, HasSubstr("sizes"));
}

TEST_F(Against, ItsFlagsAreRefusedWithoutIt) {
  for (const Words& words : {Words{"bench", "ring", "--must-detect", "5%"},
                             {"bench", "ring", "tree", "--against", "ring"},
                             {"bench", "ring", "--against", "tree", "--suite", "train"}}) {
    const Ended ended = run(words);
    EXPECT_EQ(ended.code, 2);
    EXPECT_THAT(ended.err, HasSubstr("--against"));
  }
}

}  // namespace
}  // namespace lockstep
