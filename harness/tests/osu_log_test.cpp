#include "harness/tests/logs.hpp"

namespace lockstep::log_tests {
namespace {

std::string osu_row(int size, double time) { return fmt::format("{:<10}{:18.2f}\n", size, time); }

/// Returns a table of five lines, whose last size is 16.
std::string osu_table(const std::string& name = "Allreduce") {
  return "# OSU MPI " + name + " Latency Test v5.8\n# Size       Avg Latency(us)\n" +
         osu_row(4, 2.10) + osu_row(8, 2.15) + osu_row(16, 2.31);
}

SpeedResults on_four_ranks(const std::string& log) { return imported(log, {.ranks = 4}); }

TEST(OsuLog, ASolversRowsAreNoTimes) {
  const SpeedResults results = on_four_ranks(sample_text("osu-foreign-rows.log"));
  EXPECT_THAT(times(results), ElementsAre("4 B 2.10", "8 B 2.15", "16 B 2.31"));
  EXPECT_THAT(results.warnings,
              ElementsAre("a.log:10: looks like a row, but does not continue the table from line "
                          "5, and is left out with 1 more such line, up to line 11"));
}

TEST(OsuLog, LaterNumbersAreLeftOutWithAWarningHoweverLikeARowTheyAre) {
  for (const std::string& later :
       Words{"100 0.52\n", "32 2.52\n", "32 2.52 7\n", osu_row(100, 2.52),
             "starting the solver\n" + osu_row(32, 2.52), "solver: go\n32 2.52\n",
             "solver: go\n" + osu_row(1024, 2.52), "solver: go\n" + osu_row(32, 0.52),
             "solver: go\n32                   2.52134\n",
             "solver: go\nIteration  Wall time\n" + osu_row(32, 2.52),
             "-----\nStep Residual\n-----\n" + osu_row(32, 2.52),
             osu_row(8, 2.20) + osu_row(16, 2.30) + osu_row(32, 2.40)}) {
    const SpeedResults results = on_four_ranks(osu_table() + later);
    EXPECT_THAT(times(results), ElementsAre("4 B 2.10", "8 B 2.15", "16 B 2.31")) << later;
    EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("left out"))) << later;
  }
  for (const char* label : {"[1,0]<stdout>:", " 0: ", "[0] "}) {
    const std::string other_rank = "\n" + replaced(label, "0", "3") + osu_row(32, 2.52);
    EXPECT_EQ(times(on_four_ranks(prefixed(osu_table(), label) + other_rank)).size(), 3) << label;
  }
}

TEST(OsuLog, ARunThatDiesBeforeItsFirstRowGetsNoneFromTheNextProgram) {
  const std::string header = osu_table().substr(0, osu_table().find("\n4 ") + 1);
  EXPECT_THAT(refusal([&] { on_four_ranks(header + "[a1:7] Segmentation fault\n128 0.52\n"); }),
              HasSubstr("has no row to import"));
}

TEST(OsuLog, RowsGoOnAfterOtherOutput) {
  for (const char* other :
       {"\n", "-----\nWARNING: There is no active port.\n\n  Host: a1\n-----\n",
        "a1:7:7 [0] NCCL INFO Connected all rings\n", "100 0.52\n", "32 ranks are ready\n"}) {
    EXPECT_THAT(times(on_four_ranks(osu_table() + other + osu_row(32, 2.4) + osu_row(64, 2.6))),
                ElementsAre("4 B 2.10", "8 B 2.15", "16 B 2.31", "32 B 2.40", "64 B 2.60"))
        << other;
  }
}

TEST(OsuLog, AMessageOnTheHeadersLineIsNoColumn) {
  EXPECT_EQ(times(on_four_ranks(replaced(osu_table(), "(us)", "(us)[a1:7] no port (yet)"))).size(),
            3);
}

TEST(OsuLog, VectorBenchmarksAreThePlainCollectiveUnderAnotherTarget) {
  const SpeedResults results = on_four_ranks(sample_text("osu-vector.log"));
  EXPECT_THAT(times(results), ElementsAre("16 B 12.50", "32 B 12.75"));
  EXPECT_THAT(results.warnings, IsEmpty());
  for (const auto& [name, expected] :
       {std::pair{"Allgatherv", "mpi-vector all_gather 16"},
        {"All-to-Allv Personalized Exchange", "mpi-vector all_to_all 16"},
        {"All-to-Allw Personalized Exchange", "mpi-vector all_to_all 16"},
        {"All-to-All Personalized Exchange", "mpi all_to_all 16"},
        {"Gatherv Persistent", "mpi-persistent-vector gather 16"},
        {"Scatterv", "mpi-vector scatter 16"},
        {"Reduce_scatter", "mpi reduce_scatter 4"}}) {
    const Sweep sweep = on_four_ranks(osu_table(name)).sweeps.at(0);
    EXPECT_EQ(fmt::format("{} {} {}", sweep.target, sweep.collective, sweep.measurements[0].bytes),
              expected);
  }
  EXPECT_THAT(refusal([] { on_four_ranks(osu_table("Neighborhood Allgather")); }),
              HasSubstr("is not one of the collectives that Lockstep imports"));
}

TEST(OsuLog, ANonBlockingTableGivesItsTimeWithoutComputation) {
  const SpeedResults results = on_four_ranks(R"(# OSU MPI Non-blocking Allreduce Latency Test v7.4
# Overall = Coll. Init + Compute + MPI_Test + MPI_Wait

# Datatype: MPI_INT.
# Size    Overall(us)   Compute(us)  Pure Comm.(us)  Overlap(%)  Validation  P99 Tail Lat(us)
4                9.00          5.00            4.50       11.11        Pass             12.00
8                9.50          5.10            4.75        -nan        Fail             13.00
)");
  EXPECT_THAT(times(results), ElementsAre("4 B 4.50", "8 B 4.75"));
  EXPECT_EQ(results.sweeps.at(0).target, "mpi-nonblocking");
  EXPECT_EQ(results.sweeps[0].measurements[0].wrong, 0);
  EXPECT_EQ(results.sweeps[0].measurements[1].wrong, 1);
}

TEST(OsuLog, AFailedValidationCountsThoughItsRowIsLeftOut) {
  const std::string log = sample_text("osu-7.log");
  const std::string failed = log.substr(0, log.rfind("Pass")) + "Fail\n";
  EXPECT_FALSE(on_four_ranks(log).is_wrong());
  const std::string counted = replaced(log, "Validation", "    Errors");
  EXPECT_FALSE(on_four_ranks(replaced(counted, "Pass", "   0")).is_wrong());
  EXPECT_TRUE(on_four_ranks(replaced(counted, "Pass", "   2")).is_wrong());
  for (const std::string& damaged :
       {replaced(failed, "\n16 ", "\n16 [node2:71] retrying\n"),
        replaced(failed, "\n16 ", "\nx16 "),
        log + replaced(failed, "Allreduce", "Neighborhood Alltoall"),
        log + "# OSU MPI Reduce Latency Test v7.3\nDATA VALIDATION ERROR: osu_reduce exited\n"})
    EXPECT_TRUE(on_four_ranks(damaged).is_wrong()) << damaged;
}

}  // namespace
}  // namespace lockstep::log_tests
