// Command lines that are pasted from nccl-tests.

#include <cfloat>

#include "collectives/support/files.hpp"
#include "harness/bench/rank_times.hpp"
#include "harness/bench/sweep_plan.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class NcclTestsFlags : public Program {
 protected:
  Ended bench(const std::string& target, const std::string& flags) {
    Words words{"bench", target, "-N", "1", "--link-bandwidth", "1GB/s"};
    for (const std::string& word : split(flags, ' ')) words.push_back(word);
    return run_with_json(words);
  }

  /// Times a plug-in at one size, and returns the line that it has logged for each call.
  Words calls_with(const std::string& flags) {
    environment["CALL_LOG"] = folder.write("calls", "");
    const Ended ended = bench(built("libcollectives_plugin.so") + ":all",
                              "-d int32 -b 64 -e 64 --placement out-of-place " + flags);
    EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
    Words lines = split(read_file(folder / "calls", 1 << 24), '\n');
    std::erase(lines, "");
    return lines;
  }

  JsonField first() const { return results()["measurements"].at(0); }
};

TEST_F(NcclTestsFlags, AWholeLineRuns) {
  const Ended ended =
      bench("ring", "-b 8 -e 32 -f 2 -t 1 -g 2 -m 2 -c 1 -z 0 -a 1 -T 60 -p 0 -y 0 -G 0 -R 0");
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, Not(HasSubstr("has no effect")));
  EXPECT_EQ(results()["measurements"].size(), 6);
  EXPECT_EQ(first()["flags"].text(), "-a 1 -m 2");
  EXPECT_EQ(results()["sweeps"].at(0)["over_ranks"].text(), "mean");
}

TEST_F(NcclTestsFlags, TheWorldIsThreadsTimesGpus) {
  ASSERT_EQ(bench("ring", "-e 8 -n 1 -t 3 -g 2").code, 0);
  EXPECT_EQ(first()["ranks"].integer(1, 99), 6);
}

TEST_F(NcclTestsFlags, WhatIsIgnoredGetsAWarning) {
  const Ended ended = bench("ring", "-e 8 --ranks 2 -g 4 -t 2 -G 5 -R 1");
  EXPECT_EQ(ended.code, 0);
  for (const char* flag : {"-g 4", "-t 2", "-G", "-R"})
    EXPECT_THAT(ended.out, HasSubstr(std::string("WARN  ") + flag + " has no effect"));
  EXPECT_EQ(first()["ranks"].integer(1, 99), 2);
  EXPECT_FALSE(first().find("flags"));
}

TEST_F(NcclTestsFlags, IterationsAreGroupsOfCalls) {
  // With a barrier and two iterations, there are always three batches, and no calls timed apart.
  const std::size_t single = calls_with("-n 2 -w 1 -z 3").size();
  // Calibration and the repetition each end with one call that is checked.
  EXPECT_EQ(calls_with("-n 2 -w 1 -z 3 -m 5").size() - 2, 5 * (single - 2));
}

TEST_F(NcclTestsFlags, BuffersAreUnalignedByElements) {
  EXPECT_THAT(calls_with("-n 1 -u 3"),
              testing::AllOf(Not(testing::IsEmpty()), testing::Each("input at 12, output at 12")));
}

TEST_F(NcclTestsFlags, TimesAreThoseOfOneCall) {
  const std::string late = built("libcollectives_plugin.so") + ":late";
  const std::string flags = "-d int32 -e 8 --placement in-place -n 1 -w 1 -m 2 -z 1 -a ";
  // A busy machine can only add to the 20 ms by which rank 1 is late.
  ASSERT_EQ(bench(late, flags + "3").code, 0);
  EXPECT_GE(first()["seconds"].number(0, DBL_MAX), 20e-3);
  ASSERT_EQ(bench(late, flags + "1").code, 0);
  EXPECT_GE(first()["seconds"].number(0, DBL_MAX), 10e-3);
}

TEST(RankTimes, AreCombinedAsAskedFor) {
  const std::vector<Timing> by_rank{{.batches = {2, 9}}, {.batches = {1, 3}}, {.batches = {6, 6}}};
  EXPECT_THAT(combine(by_rank, OverRanks::rank_0).batches, ElementsAre(2, 9));
  EXPECT_THAT(combine(by_rank, OverRanks::mean).batches, ElementsAre(3, 6));
  EXPECT_THAT(combine(by_rank, OverRanks::fastest).batches, ElementsAre(1, 3));
  EXPECT_THAT(combine(by_rank, OverRanks::slowest).batches, ElementsAre(6, 9));
}

TEST(SweepPlan, RoundsSharesAsNcclTestsDoesExceptWhereBaselinesExist) {
  SweepPlan plan{.sizes = {24, 48, 1 << 20}};
  const auto counts = [&](Collective collective) {
    return plan.counts_for({.collective = collective}, 3, {});
  };
  for (const Collective collective :
       {Collective::all_to_all, Collective::gather, Collective::scatter})
    EXPECT_THAT(counts(collective), ElementsAre(4, 87'380));
  EXPECT_THAT(counts(Collective::send_recv), ElementsAre(6, 12, 262'144));
  EXPECT_THAT(counts(Collective::all_gather), ElementsAre(2, 4, 87'381));
  plan.share_bytes = 16;
  EXPECT_THAT(counts(Collective::all_gather), ElementsAre(4, 87'380));
}

TEST_F(NcclTestsFlags, EveryRootGetsASweepThatIsComparedWithItsLike) {
  ASSERT_EQ(bench("ring", "-g 3 -e 8 -n 1 --collective reduce -r all -o mulsum").code, 0);
  std::vector<int> roots;
  for (const JsonField& sweep : results()["sweeps"].items())
    roots.push_back(sweep["root"].integer(0, 2));
  EXPECT_THAT(roots, ElementsAre(0, 1, 2));
  EXPECT_EQ(first()["op"].text(), "mulsum");
}

TEST_F(NcclTestsFlags, AMulsumIsShownAgainstAPlainLocalAdd) {
  ASSERT_EQ(bench("ring", "-e 8 -n 1 -o mulsum --local-add").code, 0);
  EXPECT_GT(first()["local_add_seconds"].number(0, DBL_MAX), 0);
}

TEST_F(NcclTestsFlags, RunsWithOtherFlagsAreNoBaselines) {
  ASSERT_EQ(run({"bench", "ring", "-e", "8", "-N", "2", "-u", "1", "-J", folder / "old.json"}).code,
            0);
  ASSERT_EQ(bench("ring", "-e 8").code, 0);
  const Ended ended = run({"compare", folder / "old.json", "--to", folder / "results.json"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("-u 1"));
}

TEST_F(NcclTestsFlags, TheRestAreRefusedWithAdvice) {
  for (const auto& [flags, advice] :
       std::vector<std::pair<std::string, std::string>>{{"-y 1", "leave it out"},
                                                        {"-C 1", "use -z 2"},
                                                        {"-S 1", "use --json"},
                                                        {"--cta_policy 1", "NCCL_CTA_POLICY"},
                                                        {"-D 1", "plug-in"},
                                                        {"-V 16", "plug-in"},
                                                        {"-M 1", "nvidia-smi"},
                                                        {"-I 1", "p99"},
                                                        {"-K 2", "p99"},
                                                        {"-N 0", "check --time"},
                                                        {"-G 2 -z 1", "not both"},
                                                        {"--collective hypercube", "all_gather"},
                                                        {"--collective alltoallv", "all_to_all"}}) {
    const Ended ended = bench("ring", flags);
    EXPECT_EQ(ended.code, 2) << flags;
    EXPECT_THAT(ended.err, HasSubstr(advice)) << flags;
  }
}

}  // namespace
}  // namespace lockstep
