// One fault does not hide another, sound code is not blamed, and what a finding says is true.

#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;
using Blame = Program;
using BlameOnMpi = Functions;

TEST_F(BlameOnMpi, ASlowCrashInOneWorldHidesNothingInTheNext) {
  const Ended ended = check("aborts_then_wrong", "2..4", sums);
  ASSERT_THAT(of_findings("cause"), ElementsAre("crash", "wrong-operator"));
  EXPECT_THAT(ended.out, Not(HasSubstr("intermittent")));
  EXPECT_TRUE(findings()[0]["minimal"].boolean());
  EXPECT_THAT(of_findings("text")[1], HasSubstr("in worlds of 4; not in worlds of 2\n"))
      << "its case never ran to its end on 3 ranks";
  EXPECT_FALSE(results()["targets"].at(0)["coverage"]["whole_sweep"].boolean());
}

TEST_F(BlameOnMpi, AHangHidesNoSlowCrashAndNamesTheUsersLimit) {
  check("hangs_then_crashes", "2,3", sums + Words{"--timeout", "2s"});
  ASSERT_THAT(of_findings("cause"), ElementsAre("hang", "crash"));
  EXPECT_THAT(of_findings("message")[0],
              testing::ContainsRegex("no progress for 2(\\.[0-9])? s, past --timeout"));
}

TEST_F(BlameOnMpi, DifferentErrorCodesAreDifferentFindings) {
  check("two_error_codes", "2,3", sums);
  EXPECT_THAT(of_findings("message"),
              UnorderedElementsAre(HasSubstr("MPI_ERR_ARG"), HasSubstr("MPI_ERR_UNKNOWN")));
}

TEST_F(BlameOnMpi, SoundFunctionsPassWithNoWarning) {
  for (const std::string& target :
       {function("forks"), function("empty_calls_return_first"), function("handles_an_error"),
        function("dislikes_monitoring"), std::string("planted:sound-status"),
        std::string("planted:sound-window-each-call")}) {
    const Ended ended = run({"check", target, "--ranks", "2", "--cases", "300", "--strict"});
    EXPECT_EQ(ended.code, 0) << ended.out;
  }
  const Ended halves = check("declines_pairs", "2,3,5", sums + Words{"--strict", "--allow-skips"});
  EXPECT_EQ(halves.code, 0) << halves.out;
}

TEST_F(BlameOnMpi, RequestsThatAreLegallyLeftOpenAreWarnings) {
  for (const auto& [name, cause] : {std::pair{"keeps_requests_open", "request-left-open"},
                                    {"frees_an_active_receive", "freed-receive"}}) {
    const Ended ended = check(name, "1..3");
    EXPECT_EQ(ended.code, 0) << ended.out;
    EXPECT_THAT(of_findings("cause"), ElementsAre(cause));
    EXPECT_EQ(run({"bench", function(name), "-e", "64", "-f", "8", "-N", "2"}).code, 0) << name;
  }
}

TEST_F(BlameOnMpi, TheTransfersOfMpi4AreMatchedAndCounted) {
  LOCKSTEP_NEEDS("libverdict_mpich.so");
  const Ended ended =
      run({"check", "mpi:" + built("libverdict_mpich.so") + ":uses_mpi4", "--mpi", "mpich",
           "--ranks", "2,3", "--cases", "600", "--expect-traffic", "ring", "--strict"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(BlameOnMpi, ASlowFirstCallOrLoadIsNoHang) {
  const Words impatient = sums + Words{"--cases", "20", "--timeout", "500ms"};
  EXPECT_EQ(check("slow_start", "1,2", impatient).code, 0);
  EXPECT_EQ(check("right", "2", impatient + Words{"--env", "SLOW_LOAD=1"}).code, 0);
}

TEST_F(BlameOnMpi, AFunctionThatWouldLoadAnotherVersionOfTheMpiIsRefused) {
  // Its library is sought beside it first, where a copy of the MPI stands for another version.
  std::filesystem::copy(built("libverdict_openmpi.so"), folder / "mine.so");
  const Words check{"check", "mpi:./mine.so:right", "--ranks", "1", "--cases", "1"};
  ASSERT_EQ(run(check).code, 0);
  std::filesystem::copy(std::filesystem::canonical(LOCKSTEP_MPI_LIBRARY), folder / "libmpi.so.40");
  const Ended ended = run(check);
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err,
              testing::ContainsRegex("is linked with .*scratch test.*libmpi.so.40, but"));
}

TEST_F(BlameOnMpi, TrainingSaysWhatIsUnsupported) {
  EXPECT_THAT(run({"train", "--allreduce", "mpi", "--dtype", "bf16", "--ranks", "2"}).out,
              HasSubstr("it has no bf16"));
  EXPECT_THAT(
      run({"train", "--allreduce", plugin("up-to-4"), "--dtype", "f32", "--ranks", "5"}).out,
      HasSubstr("it takes at most 4 ranks"));
}

TEST_F(Blame, ATargetsFaultIsNotCalledAMistakeOfTheTrainer) {
  for (const char* fault :
       {"planted:lost-tail", "planted:slightly-too-large", "planted:sum-is-max"}) {
    for (const char* strategy : {"ddp", "fsdp"}) {
      EXPECT_EQ(run_with_json({"train", "--allreduce", fault, "--strategy", strategy, "--dtype",
                               "f32", "--ranks", "7"})
                    .code,
                1);
      EXPECT_THAT(results()["findings"].at(0)["cause"].text(),
                  testing::MatchesRegex("wrong-.*|ranks-differ"));
      EXPECT_THAT(output_so_far(), Not(testing::ContainsRegex("broadcast|own shard|is missing")));
    }
  }
}

TEST_F(Blame, DidYouMeanIsOnlyForANearMiss) {
  folder.write("libmine.so", "");
  for (const Words& arguments : {Words{"frobnicate"},
                                 {"check", "butterfly"},
                                 {"check", "--colour"},
                                 {"check", "--op", "median"},
                                 {"check", folder / "other.so"},
                                 {"selftest", "no-such-fault"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 2);
    EXPECT_THAT(ended.err, Not(HasSubstr("did you mean")));
  }
}

}  // namespace
}  // namespace lockstep
