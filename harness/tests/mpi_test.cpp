#include <csignal>

#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class OpenMpi : public Program {
 protected:
  void SetUp() override { LOCKSTEP_NEEDS("lockstep-worker-openmpi"); }

  /// Tests of Open MPI's own faults need this, because those faults belong to one release.
  bool is_release(const std::string& version) {
    return run({"list"}).out.find("Open MPI v" + version + "\n") != std::string::npos;
  }
  const std::string example = "mpi:" + built("libring_allreduce.so") + ":ring_allreduce";
};

TEST_F(OpenMpi, PassesOnCommonTypes) {
  const Ended ended = run_with_json({"check", "mpi", "--dtype", "f32,f64,i32", "--op", "sum"});
  EXPECT_EQ(ended.code, 0) << ended.out;
  const JsonField target = results()["targets"].at(0);
  EXPECT_GE(target["cases"].whole(0, SIZE_MAX), 500);
  EXPECT_EQ(target["coverage"]["ranks"].size(), 8 + 4);
  EXPECT_EQ(target["coverage"]["light_ranks"].size(), 4);
  EXPECT_EQ(target["properties"]["traffic"]["cases"].whole(0, SIZE_MAX), 0) << "it claims nothing";
}

TEST_F(OpenMpi, FailsOnUnsignedLong) {
  if (!is_release("4.1.4")) GTEST_SKIP() << "needs Open MPI 4.1.4";
  EXPECT_EQ(
      run_with_json({"check", "mpi", "--dtype", "u64", "--op", "max", "--ranks", "1..4"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  const JsonField tried = findings()[0]["case"];
  EXPECT_EQ(tried["ranks"].integer(1, 8), 2);
  EXPECT_EQ(tried["calls"].at(0)["count"].whole(0, SIZE_MAX), 1);
  EXPECT_EQ(tried["calls"].at(0)["type_name"].text(), "MPI_UNSIGNED_LONG");
  EXPECT_EQ(run({"replay", findings()[0]["replay"].text()}).code, 1);
}

TEST_F(OpenMpi, ItsTwoComparisonFaultsAreSeparateFindings) {
  if (!is_release("4.1.4")) GTEST_SKIP() << "needs Open MPI 4.1.4";
  EXPECT_EQ(run_with_json({"check", "mpi", "--ranks", "2,3", "--write-known", "k.json"}).code, 1);
  Words causes;
  for (const JsonField& finding : findings()) {
    // Whether sums saturate depends on the processor.
    if (finding["severity"].text() == "violation") causes.push_back(finding["cause"].text());
  }
  EXPECT_THAT(causes, testing::UnorderedElementsAre("compared-as-signed", "compared-as-unsigned"));
  for (const std::size_t index : {0U, 1U}) {
    const JsonField entry = JsonField::read(folder / "k.json")["findings"].at(index);
    EXPECT_EQ(entry["cause"].text(), causes.at(index));
    EXPECT_EQ(entry["types"].size(), 1);
  }
}

TEST_F(OpenMpi, ShowsTheTrafficOfEachAlgorithm) {
  if (!is_release("4.1.4")) GTEST_SKIP() << "needs Open MPI 4.1.4";
  const auto forced = [&](const char* algorithm) {
    return run_with_json({"check", "mpi", "--dtype", "f32", "--op", "sum", "--ranks", "4",
                          "--cases", "100", "--expect-traffic", "ring", "--mca",
                          "coll_tuned_allreduce_algorithm", algorithm});
  };
  EXPECT_EQ(forced("4").code, 0);
  EXPECT_EQ(results()["targets"].at(0)["traffic"].at(0)["sent_bytes"].at(3).whole(0, SIZE_MAX),
            1'572'864);
  EXPECT_EQ(forced("3").code, 1) << "recursive doubling sends whole buffers";
  EXPECT_EQ(findings().at(0)["property"].text(), "traffic");
  EXPECT_EQ(forced("44").code, 2);
  EXPECT_THAT(run({"check", "mpi", "--mca", "coll_tuned_alreduce_algorithm", "4"}).err,
              HasSubstr("did you mean 'coll_tuned_allreduce_algorithm'"));
}

TEST_F(OpenMpi, RunsTheExampleAndTheSchedules) {
  const Ended ended =
      run({"check", example, "ring@mpi", "--expect-traffic", "ring", "--cases", "1000"});
  EXPECT_EQ(ended.code, 0) << ended.out;
  EXPECT_EQ(run({"check", "tree@mpi", "root@mpi", "--ranks", "1,5", "--cases", "400"}).code, 0);
}

TEST_F(OpenMpi, NeverPassesWhatDidNotRun) {
  EXPECT_EQ(run({"check", "mpi", "--op", "avg"}).code, 3);
  EXPECT_EQ(run({"check", "mpi", "--dtype", "bf16"}).code, 3);
  EXPECT_EQ(run({"check", example, "--dtype", "u8", "--ranks", "1,2"}).code, 3);
  EXPECT_EQ(
      run({"check", "auto@shm", "--expect-traffic", "ring", "--ranks", "2", "--cases", "30"}).code,
      3);
  EXPECT_EQ(run({"train", "--allreduce", "mpi", "--dtype", "bf16", "--ranks", "2"}).code, 3);
}

TEST_F(OpenMpi, NamesAWrongSymbolOrLibrary) {
  const std::string library = "mpi:" + built("libring_allreduce.so");
  EXPECT_THAT(run({"check", library + ":ring_alreduce"}).err,
              HasSubstr("did you mean 'ring_allreduce'"));
  EXPECT_EQ(run({"check", library + ":MPI_Allreduce"}).code, 2)
      << "it links that function, but does not define it";
  EXPECT_THAT(run({"check", built("libring_allreduce.so")}).err, HasSubstr("write mpi:"));
}

TEST_F(OpenMpi, CodeThatReliesOnBufferingGivesOneShrunkFinding) {
  EXPECT_EQ(run_with_json({"check", "planted:send-before-receive", "--ranks", "2,3"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  EXPECT_THAT(findings()[0]["message"].text(),
              HasSubstr("waiting in MPI_Send, sending 4 B to rank 1"));
  EXPECT_EQ(run({"replay", findings()[0]["replay"].text()}).code, 1);
}

TEST_F(OpenMpi, TakesALauncherAndBlamesNoTargetForABadOne) {
  const Words check{"check", "ring@mpi", "--ranks", "3", "--cases", "20", "--launcher"};
  const auto with = [&](const std::string& launcher) {
    Words arguments = check;
    arguments.push_back(launcher);
    return run(arguments);
  };
  EXPECT_EQ(with("mpiexec --allow-run-as-root --oversubscribe --mca btl 'self,vader' --mca pml ob1 "
                 "-n {ranks}")
                .code,
            0);
  const Ended missing = with("no-such-launcher -n {ranks}");
  EXPECT_EQ(missing.code, 3);
  EXPECT_THAT(missing.out, HasSubstr("no-such-launcher could not be started"));
  EXPECT_EQ(with("false {ranks}").code, 3);
}

TEST_F(OpenMpi, LeavesNothingWhenTheSupervisorIsKilled) {
  const int pid = start({"check", "mpi", "--ranks", "3", "--dtype", "f32", "--time", "1h"});
  wait_until([&] { return worker(2) != 0; });
  const std::string variables = processes()[worker(2)];
  const std::string key = "OMPI_MCA_btl_vader_backing_directory=";
  const std::string files = split(variables.substr(variables.find(key) + key.size()), '\n')[0];
  ASSERT_TRUE(std::filesystem::exists(files));
  ::kill(worker(2), SIGSTOP);
  ::kill(pid, SIGKILL);
  EXPECT_EQ(finish().code, -SIGKILL);
  EXPECT_FALSE(std::filesystem::exists(files));
}

TEST_F(OpenMpi, TrainingNamesARankThatDiesOrStalls) {
  for (const int signal : {SIGKILL, SIGSTOP}) {
    start({"train", "--allreduce", "ring@mpi", "--ranks", "3", "--delay", "0:200ms", "--timeout",
           "3s"});
    wait_until([&] { return output_so_far().find("loss") != std::string::npos; });
    ASSERT_NE(worker(1), 0);
    ::kill(worker(1), signal);
    const Ended ended = finish();
    EXPECT_EQ(ended.code, 3);
    EXPECT_THAT(ended.out, HasSubstr(signal == SIGKILL ? "rank 1 was the first to die"
                                                       : "rank 1 stopped answering"));
  }
}

using Mpich = Program;

TEST_F(Mpich, HasItsFaultsFound) {
  LOCKSTEP_NEEDS("lockstep-worker-mpich");
  if (run({"list", "--mpi", "mpich"}).out.find("MPICH 4.0.2") == std::string::npos)
    GTEST_SKIP() << "needs MPICH 4.0.2";
  EXPECT_EQ(run_with_json({"check", "mpi", "--mpi", "mpich", "--ranks", "2,3"}).code, 1);
  Words causes;
  for (const JsonField& finding : findings()) causes.push_back(finding["cause"].text());
  EXPECT_THAT(causes, testing::UnorderedElementsAre("compared-as-signed", "ranks-differ", "crash"));
  EXPECT_EQ(run({"replay", findings().at(0)["replay"].text()}).code, 1);
  EXPECT_EQ(
      run({"check", "planted:sound-requests", "--mpi", "mpich", "--ranks", "3", "--cases", "300"})
          .code,
      0);
}

TEST_F(Mpich, RefusesALibraryBuiltForAnotherMpi) {
  LOCKSTEP_NEEDS("lockstep-worker-mpich");
  LOCKSTEP_NEEDS("planted-openmpi.so");
  const Ended ended =
      run({"check", "mpi:" + built("planted-mpich.so") + ":sound_requests", "--mpi", "openmpi"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("--mpi"));
}

}  // namespace
}  // namespace lockstep
