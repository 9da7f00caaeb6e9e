// The timing loops of the targets for real GPUs. The stand-in logs each call of NCCL with the size
// of its group, how its two buffers are registered and aligned, and whether it is being captured.

#include "harness/tests/stand_in.hpp"

namespace lockstep {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Not;

TEST_F(StandIn, ABenchmarkChecksWhatItTimed) {
  EXPECT_EQ(bench({planted("gpu_one_stale_element")}, "40K").code, 1);
  EXPECT_EQ(results()["measurements"].size(), 0);
}

TEST_F(StandIn, EachStyleOfCallReachesNccl) {
  // The larger size is beyond the cache, so that no rotation of buffers is needed for its sake.
  for (const char* size : {"1K", "132K"}) {
    for (const auto& [flags, call] : std::vector<std::pair<Words, std::string>>{
             {{"-m", "3"}, "x3 unregistered+0 unregistered+0"},
             {{"-m", "2", "-z", "3"}, "x2 unregistered+0 unregistered+0"},
             {{"-G", "2", "-R", "1"}, "x1 local+0 local+0 captured"},
             {{"-R", "2", "-u", "1"}, "x1 symmetric+4 symmetric+4"}}) {
      Words words{"nccl"};
      words.insert(words.end(), flags.begin(), flags.end());
      const Ended ended = bench(words, size);
      ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
      EXPECT_EQ(results()["measurements"].size(), 2);
      EXPECT_THAT(take_log(), Contains("ncclAllReduce " + call)) << size;
    }
  }
}

// A simulated GPU's clock counts its work, so no real time enters this test.
TEST_F(StandIn, TheTimeIsThatOfOneCallInAnyGroupOrGraph) {
  const auto seconds_with = [&](const Words& words) {
    EXPECT_EQ(bench(words).code, 0);
    return results()["measurements"].at(0)["seconds"].number(1e-12, 1);
  };
  const double plain = seconds_with({"nccl"});
  EXPECT_NEAR(seconds_with({"nccl", "-m", "2", "-G", "3"}), plain, plain / 4);
}

TEST_F(StandIn, AKernelsLinkIsMeasuredInOneRepetitionOnly) {
  const Ended ended = run(
      {"bench", "auto@cuda", "-b", "1K", "-e", "1K", "-N", "2", "-n", "2", "--timeout", "100s"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_EQ(std::ranges::count(take_log(), "start blocking"), 1);
}

TEST_F(StandIn, AScheduleAndAKernelAreTimedInGraphs) {
  const Ended ended = bench({"ring@nccl", "auto@cuda", "-G", "2", "-m", "2"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_EQ(results()["measurements"].size(), 4);
  EXPECT_THAT(take_log(), Contains(HasSubstr("captured")));
}

TEST_F(StandIn, KernelsAreTimedOnRegisteredBuffers) {
  for (const char* gpus : {"2", "1"}) {
    environment["STAND_IN_GPUS"] = gpus;
    const Ended ended = bench({"one-shot@cuda", "two-shot@cuda", "-R", "1", "-u", "1"});
    ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
    EXPECT_EQ(results()["measurements"].size(), 4);
    EXPECT_EQ(results()["sweeps"].at(1)["flags"].text(), "-u 1 -R 1");
  }
}

TEST_F(StandIn, AUsersFunctionIsNotPutInAGroup) {
  ASSERT_EQ(bench({planted("sound_on_gpu"), "-m", "2"}).code, 0);
  EXPECT_THAT(take_log(), Not(Contains(HasSubstr(" x2 "))));
}

TEST_F(StandIn, WhatAGraphWroteIsWhatIsChecked) {
  EXPECT_EQ(bench({planted("gpu_idle_in_graphs")}).code, 0);
  // At this size there is one output, which the ordinary call before the capture has written.
  EXPECT_EQ(bench({planted("gpu_idle_in_graphs"), "-G", "1"}, "132K").code, 1);
  EXPECT_EQ(results()["measurements"].size(), 0);
}

TEST_F(StandIn, AStyleThatATargetCannotHaveGivesItsReasonAndNoTime) {
  environment["STAND_IN_VERSION"] = "22605";
  environment["STAND_IN_GPUS"] = "1";
  for (const auto& [words, reason] : std::vector<std::pair<Words, std::string>>{
           {{"nccl", "-R", "2"}, "need NCCL 2.27"},
           {{"auto@cuda", "-G", "1"}, "cooperative launch"},
           {{planted("sound_but_waits"), "-G", "1"}, "cannot be captured"}}) {
    const Ended ended = bench(words);
    EXPECT_EQ(ended.code, 3) << ended.out << ended.err;
    EXPECT_THAT(ended.out + ended.err, HasSubstr(reason));
    EXPECT_EQ(results()["measurements"].size(), 0);
  }
}

}  // namespace
}  // namespace lockstep
