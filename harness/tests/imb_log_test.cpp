#include "harness/tests/logs.hpp"

namespace lockstep::log_tests {
namespace {

constexpr const char* imb_header =
    "       #bytes #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]";

/// Returns a row whose slowest rank took `time`.
std::string imb_row(int size, double time, const std::string& more = "") {
  return fmt::format("{:13}{:13}{:13.2f}{:13.2f}{:13.2f}{}\n", size, 1000, time - 0.2, time,
                     time - 0.1, more);
}

std::string imb_title(const std::string& name, int ranks) {
  return fmt::format("\n#------\n# Benchmarking {} \n# #processes = {} \n#------\n", name, ranks);
}

std::string imb_table(const std::string& name, int ranks = 4) {
  return imb_title(name, ranks) + imb_header + "\n" + imb_row(4, 1.4) + imb_row(8, 1.5);
}

std::string imb_run(const std::string& tables, const std::string& version = "2021.7") {
  return "#    Intel(R) MPI Benchmarks " + version +
         ", MPI-1 part\n"
         "# Date                  : Tue Mar  3 04:05:06 2026\n"
         "# MPI_Datatype                   :   MPI_BYTE \n"
         "# MPI_Datatype for reductions    :   MPI_DOUBLE \n" +
         tables + "\n\n# All processes entering MPI_Finalize\n\n";
}

/// Returns each sweep's target, identity and first size.
Words imb_runs(const SpeedResults& results) {
  Words runs;
  for (const Sweep& sweep : results.sweeps) {
    runs.push_back(fmt::format("{} {} {} {} {}", sweep.target, sweep.collective, sweep.dtype,
                               sweep.ranks, sweep.measurements.at(0).bytes));
  }
  return runs;
}

TEST(ImbLog, GivesTheSlowestRanksTime) {
  const SpeedResults results = imported(sample_text("imb.log"));
  EXPECT_EQ(results.sweeps.at(0).describe(), "all_reduce  f32 sum  4 ranks");
  EXPECT_THAT(times(results), ElementsAre("4 B 1.40", "8 B 1.50"));
  EXPECT_EQ(results.sweeps[0].measurements[0].wrong, std::nullopt);
  EXPECT_THAT(results.warnings, IsEmpty());
}

TEST(ImbLog, EachBenchmarksSizeBecomesThatOfItsLargerBuffer) {
  std::string tables = imb_table("Allreduce", 2);
  Words expected{"mpi all_reduce f64 2 4"};
  for (const auto& [name, run] : {std::pair{"Allreduce", "mpi all_reduce f64 4 4"},
                                  {"Reduce", "mpi reduce f64 4 4"},
                                  {"Reduce_scatter", "mpi reduce_scatter f64 4 16"},
                                  {"Reduce_scatter_block", "mpi-block reduce_scatter f64 4 16"},
                                  {"Allgather", "mpi all_gather u8 4 16"},
                                  {"Allgatherv", "mpi-vector all_gather u8 4 16"},
                                  {"Alltoall", "mpi all_to_all u8 4 16"},
                                  {"Gather", "mpi gather u8 4 16"},
                                  {"Scatterv", "mpi-vector scatter u8 4 16"},
                                  {"Bcast", "mpi broadcast u8 4 4"},
                                  {"Ibcast_pure", "mpi-nonblocking-pure broadcast u8 4 4"},
                                  {"Sendrecv", "mpi send_recv u8 4 4"}}) {
    tables += imb_table(name);
    expected.emplace_back(run);
  }
  const SpeedResults results = imported(imb_run(tables));
  EXPECT_EQ(imb_runs(results), expected);
  EXPECT_THAT(results.warnings, IsEmpty());
  EXPECT_EQ(results.sweeps[0].time, "2026-03-03T04:05:06Z");
}

TEST(ImbLog, TheSizeOfReduceScatterDependsOnTheVersion) {
  const std::string table = imb_table("Reduce_scatter");
  for (const auto& [version, bytes] :
       {std::pair{"4.1", 4}, {"2018 Update 1", 4}, {"2019", 4}, {"2019 Update 1", 16}})
    EXPECT_EQ(imported(imb_run(table, version)).sweeps.at(0).measurements[0].bytes, bytes)
        << version;
  EXPECT_THAT(imported(table).warnings, ElementsAre(HasSubstr("does not give IMB's version")));
}

TEST(ImbLog, OtherBenchmarksAreSkippedWithOneWarningEach) {
  const std::string barrier = imb_title("Barrier", 4) +
                              " #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]\n"
                              "         1000         1.00         1.20         1.10\n";
  const std::string ping_pong =
      imb_title("PingPong", 2) +
      "       #bytes #repetitions      t[usec]   Mbytes/sec      defects\n"
      "           16         1000         0.50        32.00         0.00\n";
  const SpeedResults results = imported(
      imb_run(imb_table("Bcast") + ping_pong + imb_table("Reduce_local") + barrier + barrier));
  EXPECT_THAT(imb_runs(results), ElementsAre("mpi broadcast u8 4 4"));
  EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("'PingPong' is not one of the collectives"),
                                            HasSubstr("'Reduce_local'"), HasSubstr("'Barrier'")));
  EXPECT_TRUE(results.is_complete());
}

TEST(ImbLog, DefectsAreWrongResults) {
  const auto checked = [](const std::string& name, const std::string& defects) {
    return imb_title(name, 4) + imb_header + "      defects\n" + imb_row(4, 1.4, "         0.00") +
           imb_row(8, 1.5, "         " + defects);
  };
  const std::string right = checked("Allreduce", "0.00");
  EXPECT_FALSE(imported(right).is_wrong());
  EXPECT_TRUE(imported(right + "\n# of calls to IMB_v_alloc / IMB_v_free match\n" +
                       imb_row(16, 1.6, "         1.00\n"))
                  .is_wrong());
  const Sweep sweep = imported(checked("Allreduce", "0.25")).sweeps.at(0);
  EXPECT_EQ(sweep.measurements[0].wrong, 0);
  EXPECT_EQ(sweep.measurements[1].wrong, 1);
  for (const std::string& log :
       {checked("Allreduce", "-nan"), replaced(checked("Allreduce", "3.00"), "3.00\n", "3."),
        right + checked("Exchange", "1.00"),
        replaced(checked("Allreduce", "1.00"), "  8  ", "x:8  "),
        "2: Error Allreduce,size = 4,sample #0\n" + right})
    EXPECT_TRUE(imported(log).is_wrong()) << log;
}

TEST(ImbLog, ASizeThatWasSkippedIsNamed) {
  for (const char* reason :
       {"time-out.; Time limit is over", "out-of-mem.; needed X=   1.001 GB"}) {
    const SpeedResults results =
        imported(imb_table("Allreduce") + "           16 " + reason + "\n" + imb_row(32, 1.6));
    EXPECT_THAT(times(results), ElementsAre("4 B 1.40", "8 B 1.50", "32 B 1.60"));
    EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("a.log:9: IMB has no time for 16 bytes")));
    EXPECT_FALSE(results.is_complete());
  }
}

TEST(ImbLog, SeveralGroupsGiveTheSlowestGroupsTime) {
  const auto group = [](int number) { return fmt::format("{:13}", number); };
  const std::string log = std::string("# Benchmarking Multi-Allreduce \n") +
                          "# ( 2 groups of 3 processes each running simultaneous ) \n"
                          "# Group  0:     0    1    2\n        Group" +
                          imb_header + "\n\n" + group(0) + imb_row(4, 1.4) + group(1) +
                          imb_row(4, 1.7) + "\n" + group(0) + imb_row(8, 1.9) + group(1) +
                          imb_row(8, 1.5) + "\n" + group(0) + imb_row(16, 2.0);
  const SpeedResults results = imported(log);
  EXPECT_THAT(imb_runs(results), ElementsAre("mpi-2-groups all_reduce f32 3 4"));
  EXPECT_THAT(times(results), ElementsAre("4 B 1.70", "8 B 1.90"));
  EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("only 1 of 2 groups")));
}

TEST(ImbLog, LaterNumbersAreNoTimesButChosenSizesAre) {
  for (const std::string& later :
       Words{"16 1000 1.30 1.60 1.40\n", imb_row(100, 1.6), "solver: go\n" + imb_row(1024, 1.6),
             "step cells low high mean\n" + imb_row(16, 1.6)}) {
    const SpeedResults results = imported(imb_table("Allreduce") + later);
    EXPECT_THAT(times(results), ElementsAre("4 B 1.40", "8 B 1.50")) << later;
    EXPECT_THAT(results.warnings, ElementsAre(HasSubstr("does not continue"))) << later;
  }
  EXPECT_EQ(times(imported(imb_run(imb_table("Allreduce")) + imb_row(16, 1.6))).size(), 2);
  EXPECT_THAT(times(imported(imb_run("# Message lengths were user defined\n" +
                                     imb_table("Allreduce") + imb_row(100, 1.6)))),
              ElementsAre("4 B 1.40", "8 B 1.50", "100 B 1.60"));
}

TEST(ImbLog, ALogCutAtAnyByteGivesNoFalseFigureAndSaysSo) {
  const std::string log = imb_run(imb_table("Allreduce") + imb_table("Gather", 16));
  const Words whole = figures(imported(log));
  for (std::size_t length = log.find(imb_row(8, 1.5)); length < log.find("MPI_Finalize");
       ++length) {
    const SpeedResults results = imported(log.substr(0, length));
    EXPECT_THAT(figures(results), testing::IsSubsetOf(whole)) << length;
    EXPECT_FALSE(results.is_complete() || results.warnings.empty()) << length;
  }
}

}  // namespace
}  // namespace lockstep::log_tests
