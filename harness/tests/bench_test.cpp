#include <cfloat>

#include "harness/results/statistics.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using Bench = Program;

double number(const JsonField& field) { return field.number(0, DBL_MAX); }

TEST(Statistics, AgreeWithPublishedTables) {
  EXPECT_NEAR(t_upper_quantile(0.025, 10), 2.228, 1e-3);
  EXPECT_NEAR(t_tail(-1.812, 10), 0.95, 1e-4);
  const Interval interval = interval_of_median({9, 1, 8, 2, 7, 3, 6, 4, 5, 10});
  EXPECT_EQ(interval.low, 2);
  EXPECT_EQ(interval.high, 9);
  EXPECT_NEAR(interval.confidence, 1 - 22.0 / 1024, 1e-12);
}

TEST(Statistics, AFitRecoversLatencyAndBandwidth) {
  const auto fit = fit_line({1e3, 1e6, 1e9}, {5e-6 + 1e-7, 5e-6 + 1e-4, 5e-6 + 1e-1});
  ASSERT_TRUE(fit);
  EXPECT_NEAR(fit->latency, 5e-6, 1e-12);
  EXPECT_NEAR(fit->bandwidth, 1e10, 1e3);
  EXPECT_FALSE(fit_line({1, 2, 3}, {3, 2, 1}));
}

TEST_F(Bench, BandwidthsFollowNcclTestsDefinitions) {
  const Ended ended = run_with_json({"bench",
                                     "ring",
                                     "tree",
                                     "--ranks",
                                     "3",
                                     "--minbytes",
                                     "3K",
                                     "--maxbytes=12K",
                                     "-f",
                                     "4",
                                     "-d",
                                     "half",
                                     "-n",
                                     "3",
                                     "-w",
                                     "1",
                                     "-N",
                                     "2",
                                     "--collective",
                                     "all",
                                     "--link-bandwidth",
                                     "1GB/s"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("ring against tree"));
  const std::map<std::string, double> factors{
      {"all_reduce", 4.0 / 3}, {"reduce_scatter", 2.0 / 3}, {"all_gather", 2.0 / 3},
      {"broadcast", 1},        {"all_to_all", 2.0 / 3},     {"reduce", 1},
      {"gather", 2.0 / 3},     {"scatter", 2.0 / 3},        {"send_recv", 1}};
  const auto measurements = results()["measurements"].items();
  EXPECT_EQ(measurements.size(), 2 * 9 * 2 * 2);
  for (const JsonField& m : measurements) {
    EXPECT_THAT(number(m["bytes"]), testing::AnyOf(3072, 12'288));
    EXPECT_EQ(m["dtype"].text(), "f16");
    EXPECT_DOUBLE_EQ(number(m["algbw"]), number(m["bytes"]) / number(m["seconds"]));
    EXPECT_DOUBLE_EQ(number(m["busbw"]), number(m["algbw"]) * factors.at(m["collective"].text()));
    EXPECT_DOUBLE_EQ(number(m["efficiency"]), number(m["busbw"]) / 1e9);
  }
}

TEST_F(Bench, TheTimeIsThatOfTheSlowestRank) {
  LOCKSTEP_NEEDS("planted-openmpi.so");
  ASSERT_EQ(
      run_with_json({"bench", "planted:sound-200us-delay", "-b", "8", "-e", "8", "-N", "2"}).code,
      0);
  // A busy machine can only add to the delay, so this bound is not a matter of speed.
  for (const JsonField& m : results()["measurements"].items())
    EXPECT_GE(number(m["seconds"]), 200e-6);
}

TEST_F(Bench, AWrongTargetLosesAllItsSpeedsAndTheOthersKeepTheirs) {
  const Ended ended = run_with_json(
      {"bench", "planted:lost-tail", "ring", "-b", "8", "-e", "20", "-i", "4", "-N", "2"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("no speed is reported"));
  EXPECT_EQ(results()["measurements"].size(), 8);
  for (const JsonField& m : results()["measurements"].items())
    EXPECT_EQ(m["target"].text(), "ring");
}

TEST_F(Bench, AllTargetsShareOneLink) {
  ASSERT_EQ(run_with_json({"bench", "ring", "tree", "auto@shm", "-e", "8", "-N", "1"}).code, 0);
  std::set<double> links;
  for (const JsonField& sweep : results()["sweeps"].items())
    links.insert(number(sweep["link"]["bandwidth"]));
  EXPECT_EQ(links.size(), 1);
}

TEST_F(Bench, RegisteredBuffersAreReportedApart) {
  // The second size outgrows the first allocation.
  const Ended ended = run_with_json(
      {"bench", "auto@shm", "ring", "-R", "1", "-b", "4K", "-e", "32M", "-f", "8192", "-N", "1"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("auto@shm against ring   all_reduce  f32 sum  2 ranks  -R 1"));
  EXPECT_EQ(results()["sweeps"].at(0)["flags"].text(), "-R 1");
  EXPECT_FALSE(results()["sweeps"].at(1).find("flags"));
}

TEST_F(Bench, AKernelIsCheckedAndTimedOnTheBuffersThatWereAskedFor) {
  const std::string kernel = built("libtest_kernel.so") + "@shm";
  EXPECT_EQ(run({"bench", kernel, "-e", "8", "-N", "1"}).code, 0);
  EXPECT_EQ(run({"bench", kernel, "-e", "8", "-N", "1", "-R", "1"}).code, 1);
  const Ended ended = run({"prove", built("libtest_kernel.so"), "--ranks", "2"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("in registered buffers"));
  EXPECT_EQ(run({"replay", sample("case-registered-1.json")}).code, 0);
  EXPECT_EQ(run({"replay", sample("case-registered-1.json"), "--target", kernel}).code, 1);
  EXPECT_THAT(run({"check", "auto@shm", "--ranks", "2", "--dtype", "f32"}).out,
              testing::ContainsRegex("[0-9]+ registered"));
}

TEST_F(Bench, ATargetThatTimesNothingExitsThree) {
  LOCKSTEP_NEEDS("lockstep-worker-openmpi");
  EXPECT_EQ(run({"bench", "mpi", "-d", "bf16", "-e", "8"}).code, 3);
}

TEST_F(Bench, TheTrainerSuiteHasEveryStudy) {
  ASSERT_EQ(
      run_with_json({"bench", "ring", "--suite", "train", "-N", "1", "--micro-batch", "2"}).code,
      0);
  std::map<std::pair<std::string, int>, JsonField> studies;
  for (const JsonField& m : results()["training"].items())
    studies.insert({{m["study"].text(), m["ranks"].integer(1, 2)}, m});
  const auto step = [&](const char* study, int ranks) {
    return number(studies.at({study, ranks})["seconds"]);
  };
  EXPECT_EQ(studies.size(), 7);
  EXPECT_DOUBLE_EQ(number(studies.at({"weak", 2})["efficiency"]),
                   step("weak", 1) / step("weak", 2));
  EXPECT_DOUBLE_EQ(number(studies.at({"strong", 2})["efficiency"]),
                   step("strong", 1) / step("strong", 2) / 2);
}

}  // namespace
}  // namespace lockstep
