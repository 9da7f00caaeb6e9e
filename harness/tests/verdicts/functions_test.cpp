// The forms that an MPI function may take, its own memory, and MPI's other operators. `selftest`
// has the planted faults; these tests are about the flags, the exit codes and the reports.

#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

class AsWritten : public Functions {
 protected:
  Ended check_as_written(const std::string& name, const Words& flags) {
    return run_with_json(Words{"check", "mpi:" + built("libas_written_openmpi.so") + ":" + name} +
                         sums + flags);
  }
  JsonField coverage() const { return results()["targets"].at(0)["coverage"]; }
};

TEST_F(AsWritten, AnInitialiserIsCalledFirstAndSavedWithTheCase) {
  const Words few{"--ranks", "2", "--cases", "60"};
  EXPECT_EQ(
      check_as_written("needs_set_up", few + Words{"--init", "set_up", "--fini", "tear_down"}).code,
      0);
  EXPECT_EQ(check_as_written("needs_set_up", {"--ranks", "1", "--cases", "1"}).code, 1);
  EXPECT_THAT(check_as_written("needs_set_up", few + Words{"--init", "setup"}).err,
              HasSubstr("did you mean 'set_up'"));
  EXPECT_EQ(run({"check", "ring", "--init", "set_up"}).code, 2);

  const Ended ended = check_as_written(
      "needs_set_up", few + Words{"--init", "set_up", "--fini", "tear_down_badly", "--world-only"});
  EXPECT_THAT(ended.out, ContainsRegex("while shutting down, .* SIGABRT .* in its finaliser"));
  EXPECT_THAT(ended.out, HasSubstr("communicators other than MPI_COMM_WORLD"));
  EXPECT_THAT(run({"replay", findings().at(0)["replay"].text()}).out,
              HasSubstr("in its finaliser"));
}

TEST_F(AsWritten, EachCallInFlightKeepsToTheStatedLimits) {
  EXPECT_EQ(check_as_written("whole_vectors_only",
                             {"--ranks", "3", "--count-multiple", "8", "--min-count", "16",
                              "--align", "64", "--cases", "300"})
                .code,
            0);
  EXPECT_GT(coverage()["stages"]["in flight"].whole(0, SIZE_MAX), 0);
}

TEST_F(AsWritten, AThreadMayCompleteTheRequest) {
  EXPECT_EQ(check_as_written("with_progress_thread", {"--ranks", "2", "--cases", "100"}).code, 0);
  EXPECT_TRUE(coverage()["nonblocking"].boolean());
}

TEST_F(AsWritten, MpichsRecursiveExchangeLeavesTheRanksApart) {
  LOCKSTEP_NEEDS("lockstep-worker-mpich");
  if (run({"list", "--mpi", "mpich"}).out.find("MPICH 4.0.2") == std::string::npos)
    GTEST_SKIP() << "needs MPICH 4.0.2";
  const Words check =
      Words{"check", "mpi:MPI_Iallreduce", "--mpi", "mpich", "--ranks", "3", "--cases", "150"} +
      sums;
  EXPECT_EQ(run(check).code, 0);
  run_with_json(check + Words{"--env",
                              "MPIR_CVAR_IALLREDUCE_INTRA_ALGORITHM=tsp_recexch_single_buffer",
                              "--env", "MPIR_CVAR_IALLREDUCE_RECEXCH_KVAL=3"});
  EXPECT_THAT(of_findings("cause"), ElementsAre("ranks-differ"));
}

TEST_F(AsWritten, ThresholdsAreReported) {
  const Ended ended =
      run_with_json({"check", "planted:sound-size-switch", "--ranks", "3", "--dtype", "f32"});
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.out, HasSubstr("its messages change at 1,530 elements of f32"));
  std::vector<std::uint64_t> counts;
  for (const JsonField& one : results()["targets"].at(0)["thresholds"].items())
    counts.push_back(one["count"].whole(0, SIZE_MAX));
  EXPECT_THAT(counts, ElementsAre(6120 / 4, 23'456 + 1, 2 * 23'456 + 1));
  EXPECT_GE(coverage()["largest_bytes"].whole(0, SIZE_MAX), 64 << 20);
}

using OwnMemory = Functions;

TEST_F(OwnMemory, AFindingHasSourceLinesAndIsShownBeforeTheEnd) {
  const Ended ended = run({"check", "planted:uses-freed-scratch", "--ranks", "2", "--dtype", "f32",
                           "--min-count", "3", "--cases", "30"});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, ContainsRegex("#[0-9] uses_freed_scratch_body at mpi_memory.c:[0-9]+"));
  EXPECT_THAT(ended.err,
              ContainsRegex("after [0-9.]+ s: FAIL  planted:uses-freed-scratch   memory"));
}

TEST_F(OwnMemory, ALeakIsOnlyAWarningEvenWhereMpiWouldRunOut) {
  LOCKSTEP_NEEDS("lockstep-worker-mpich");
  EXPECT_EQ(run_with_json({"check", "planted:leaks-communicator", "--mpi", "mpich", "--ranks", "2",
                           "--dtype", "f32"})
                .code,
            0);
  EXPECT_THAT(of_findings("cause"), ElementsAre("resource-leak"));
}

TEST_F(Program, ACrashOrAHangInDestroyIsAFinding) {
  for (const auto& [name, words] : {std::pair{"crash-in-destroy", "SIGABRT (Aborted) in destroy"},
                                    {"hang-in-destroy", "rank 1: in destroy"}}) {
    const Ended ended =
        run({"check", plugin(name), "--ranks", "2", "--cases", "60", "--timeout", "500ms"});
    EXPECT_EQ(ended.code, 1) << ended.out;
    EXPECT_THAT(ended.out, HasSubstr(words));
  }
}

using RestOfMpi = Functions;

TEST_F(RestOfMpi, WarnsByDefaultAndFailsWhenNamed) {
  const Words check{"check", "planted:assumes-commutative", "--ranks", "2"};
  EXPECT_EQ(run_with_json(check + Words{"--dtype", "f32", "--write-known", "known.json"}).code, 0);
  EXPECT_THAT(of_findings("severity"), ElementsAre("warning"));
  const std::string saved = findings().at(0)["replay"].text();
  EXPECT_EQ(run({"replay", saved}).code, 0);
  EXPECT_EQ(run({"replay", saved, "--strict"}).code, 1);
  EXPECT_EQ(run(check + Words{"--dtype", "f32", "--strict", "--known", "known.json"}).code, 0);
  for (const Words& named : {Words{"--op", "user-noncommutative"}, {"--dtype", "vector"}}) {
    EXPECT_EQ(run_with_json(check + named + Words{"--cases", "40"}).code, 1) << named[1];
    EXPECT_EQ(run({"replay", findings().at(0)["replay"].text()}).code, 1);
  }
  EXPECT_EQ(run(check + Words{"--op", "user-commutative", "--cases", "40"}).code, 0);
}

TEST_F(RestOfMpi, WhatWasNamedMustBeJudged) {
  const Words few{"--ranks", "2", "--cases", "20"};
  EXPECT_EQ(run(Words{"check", "mpi", "--op", "maxloc", "--dtype", "f64"} + few).code, 0);
  EXPECT_EQ(run(Words{"check", "mpi", "--op", "band", "--dtype", "f32"} + few).code, 3);
  EXPECT_EQ(run(Words{"check", "mpi", "--op", "sum", "--dtype", "f32,vector"} + few).code, 3);
  EXPECT_EQ(run(Words{"check", "ring", "--op", "band"} + few).code, 3);
  EXPECT_EQ(run({"bench", "mpi", "--op", "band"}).code, 2);
}

TEST_F(RestOfMpi, ASavedCaseWithNodesAndAPairReplays) {
  const Ended ended = run({"replay", sample("case-mpi-1.json")});
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out,
              HasSubstr(JsonField::read(sample("case-mpi-1.json"))["finding"]["message"].text()));
}

}  // namespace
}  // namespace lockstep
