#include <bit>
#include <cfloat>
#include <cmath>

#include "harness/import/import.hpp"
#include "harness/plan/plan.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

class Planning : public Program {
 protected:
  std::vector<JsonField> rows(const std::string& flags) {
    const Ended ended = run_with_json(split("plan " + flags, ' '));
    EXPECT_THAT(ended.out, testing::StartsWith("MODELLED")) << ended.err;
    return results()["rows"].items();
  }

  static double number(const JsonField& field) { return field.number(0, DBL_MAX); }
};

TEST_F(Planning, ReproducesTheTextbooksScalingTable) {
  struct Line {
    std::string link;
    std::vector<double> weak, strong;
    double milliseconds_at_8;
  };
  for (const Line& line :
       {Line{"nvlink", {99, 98, 98, 98, 98, 98}, {2.0, 3.8, 6.9, 12.1, 19.1, 27.1}, 7.6},
        {"64GB/s", {91, 87, 85, 84, 84, 83}, {1.7, 2.5, 3.3, 4.0, 4.4, 4.6}, 71.1},
        {"100GbE", {66, 56, 52, 51, 50, 49}, {1, 1, 1, 1, 1, 1}, 364.0}}) {
    const auto all =
        rows("--params 1.3e9 --grad-bytes 2 --compute 0.4s --ranks 2,4,8,16,32,64 --bandwidth " +
             line.link);
    for (std::size_t i = 0; i < 6; ++i) {
      EXPECT_NEAR(100 * number(all.at(i)["weak_efficiency"]), line.weak[i], 0.5);
      EXPECT_NEAR(number(all[i]["strong_speedup"]), line.strong[i], 0.05);
    }
    EXPECT_NEAR(1e3 * number(all[2]["allreduce_seconds"]), line.milliseconds_at_8, 0.05);
  }
}

TEST_F(Planning, ReproducesTheTextbooksLatencyMemoryAndBatchFigures) {
  const auto small = rows("--bytes 1MB --bandwidth 100GB/s --latency 10us --ranks 8,64");
  EXPECT_NEAR(number(small.at(0)["allreduce_seconds"]), 157.5e-6, 0.05e-6);
  EXPECT_NEAR(number(small.at(1)["allreduce_seconds"]), 1279.7e-6, 0.05e-6);

  const auto large = rows(
      "--params 7B --compute 1s --link 25GB/s --ranks 8,64 --serial 5% --micro-batch 4 "
      "--global-batch 256");
  EXPECT_EQ(number(large.at(0)["memory_bytes"]["ddp"]), 112e9);
  EXPECT_EQ(number(large[0]["memory_bytes"]["fsdp"]), 14e9);
  EXPECT_EQ(number(large[0]["accumulate"]), 8);
  EXPECT_EQ(number(large.at(1)["server_received_bytes"]), 896e9);
  EXPECT_NEAR(number(large[1]["server_receive_seconds"]), 35.84, 1e-9);
  EXPECT_DOUBLE_EQ(number(results()["amdahl_ceiling"]), 20);
  EXPECT_DOUBLE_EQ(
      number(rows("--bytes 1 --link ib400 --lr 1e-3 --ranks 8").at(0)["learning_rate"]), 8e-3);
}

const Network two_levels{{25e9, 5e-6}, 4, {300e9, 1e-6}};

TEST(Model, ClosedFormsAreTheLongestPathsOfTheSchedules) {
  for (const Method method : every<Method>()) {
    for (int world = 1; world <= 70; ++world) {
      for (const double bytes : {8.0, 1e6, 1e10}) {
        const double closed = cost_of(method, world, two_levels).of(bytes);
        EXPECT_NEAR(schedule_seconds(method, world, two_levels, bytes), closed, 1e-9 * closed)
            << name_of(method) << " on " << world << " at " << bytes;
      }
    }
  }
}

TEST(Model, EachWinnerIsTheFastestFromItsSizeOn) {
  for (const int world : {2, 6, 64, 100'000}) {
    const std::vector<Winner> all = winners(world, two_levels);
    for (int power = 0; power < 50; ++power) {
      const double bytes = std::ldexp(1, power);
      const auto winner = std::find_if(all.rbegin(), all.rend(),
                                       [&](const Winner& w) { return w.from_bytes <= bytes; });
      for (const Method method : every<Method>()) {
        EXPECT_LE(cost_of(winner->method, world, two_levels).of(bytes),
                  cost_of(method, world, two_levels).of(bytes) * (1 + 1e-9));
      }
    }
  }
}

TEST(Model, BucketsOverlapWithTheBackwardPassAlone) {
  // The four buckets become ready at 1.5, 2, 2.5 and 3 s.
  const Workload work{.gradient_bytes = 4, .compute = 3, .bucket_bytes = 1};
  EXPECT_DOUBLE_EQ(scaling_of(work, {0, 0.25}, 2).overlapped_seconds, 3.25);
  EXPECT_DOUBLE_EQ(scaling_of(work, {0, 1}, 2).overlapped_seconds, 5.5);
  for (const int world : {2, 100, 100'000}) {
    const Scaling scaling =
        scaling_of({2.6e9, 0.4}, cost_of(Method::ring, world, two_levels), world);
    EXPECT_GE(scaling.overlapped_efficiency * (1 + 1e-12), scaling.weak_efficiency);
    EXPECT_LE(scaling.overlapped_efficiency, scaling.full_overlap_efficiency);
  }
}

TEST_F(Planning, ALinkIsFittedToALog) {
  EXPECT_EQ(run_with_json({"plan", "--params", "1e9", "--fit", sample("nccl-2025.log")}).code, 0);
  EXPECT_NEAR(number(results()["link"]["bandwidth"]), 150e9, 0.5e9);
  EXPECT_NEAR(number(results()["link"]["latency"]), 19.75e-6 / 6, 0.05e-6);
  EXPECT_THAT(run({"plan", "--params", "1e9", "--fit", sample("osu-7.log")}).err,
              testing::HasSubstr("--fit-ranks"));
}

TEST(Model, AFitOnAlternateSizesOfAPublishedLogPredictsTheOthers) {
  LOCKSTEP_NEEDS_PUBLIC("nccl-tests");
  double worst = 0;
  for (const auto& entry : std::filesystem::directory_iterator(public_data("nccl-tests"))) {
    if (!entry.path().filename().string().starts_with("fleet_")) continue;
    const Sweep whole = read_speeds(entry.path(), {}).sweeps.at(0);
    for (const int parity : {0, 1}) {
      const auto held_out = [&](const Measurement& m) {
        return std::countr_zero(m.bytes) % 2 == parity;
      };
      SpeedResults half{.sweeps = {whole}};
      std::erase_if(half.sweeps[0].measurements, held_out);
      Plan plan;
      fit_link(half, "", "", plan);
      for (const Measurement& m : whole.measurements) {
        const double predicted =
            cost_of(Method::ring, 8, plan.network).of(static_cast<double>(m.bytes));
        ASSERT_TRUE(std::isfinite(predicted));
        if (held_out(m)) worst = std::max(worst, std::abs(predicted / m.seconds - 1));
      }
    }
  }
  EXPECT_GT(worst, 0);
  EXPECT_LT(worst, 0.1);
  std::cout << "off by up to " << worst << "\n";
}

}  // namespace
}  // namespace lockstep
