#include <utility>

#include "harness/control/spread.hpp"
#include "harness/tests/program.hpp"
#include "harness/tests/servers.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class TwoHosts : public Program {
 protected:
  void SetUp() override {
    LOCKSTEP_NEEDS("lockstep-worker-openmpi");
    LOCKSTEP_NEEDS_TOOL("ss");
    if (Tool({"unshare", "--net", "--mount", "ip", "link", "add", "type", "veth"}).wait() != 0)
      GTEST_SKIP() << "making network namespaces needs root";
  }

  Ended run_scenario(const std::string& scenario) {
    const std::string lockstep = std::exchange(binary, "/usr/bin/unshare");
    const std::string script = LOCKSTEP_SOURCE_DIR "/harness/tests/two_hosts.sh";
    // The script also gets its own process namespace, so that nothing outlives the scenario.
    Ended ended = run({"--net", "--pid", "--fork", "--mount-proc", script, lockstep, scenario});
    binary = lockstep;
    return ended;
  }
};

TEST_F(TwoHosts, ASoundTargetPassesAndAWrongOneFails) {
  const Ended sound = run_scenario("sound");
  EXPECT_EQ(sound.code, 0) << sound.out << sound.err;
  const Ended wrong = run_scenario("wrong");
  EXPECT_EQ(wrong.code, 1) << wrong.out << wrong.err;
}

TEST_F(TwoHosts, ConnectionsWithoutTheTokenDoNotStallALaunch) {
  const Ended ended = run_scenario("no-token");
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(TwoHosts, ACutLinkIsNotBlamedOnTheTarget) {
  for (const char* scenario : {"cut-data", "cut-all"}) {
    const Ended ended = run_scenario(scenario);
    EXPECT_EQ(ended.code, 3) << scenario << ended.out << ended.err;
    EXPECT_THAT(findings(), testing::IsEmpty()) << ended.out;
    EXPECT_GT(results()["targets"].at(0)["cases"].whole(0, UINT64_MAX), 0);
  }
}

TEST(Spread, RanksShareCoresOnlyWhereOneKernelHasTooFewForThem) {
  const Spread bound = spread_of({{"a", "k1", {0}}, {"a", "k1", {1}}, {"b", "k2", {0}}});
  EXPECT_EQ(bound.hosts, 2);
  EXPECT_FALSE(bound.shares_cores);
  EXPECT_TRUE(spread_of({{"pod1", "k1", {0}}, {"pod2", "k1", {0}}}).shares_cores);
}

using Launchers = Program;

TEST_F(Launchers, OnlyTheFirstCopyThatMpirunStartsSupervises) {
  LOCKSTEP_NEEDS("lockstep-worker-openmpi");
  const std::string lockstep = std::exchange(binary, "/usr/bin/env");
  const Ended ended = run_with_json({"mpiexec", "--allow-run-as-root", "--oversubscribe", "-n", "3",
                                     lockstep, "check", "ring@mpi", "--cases", "50"});
  ASSERT_EQ(ended.code, 0) << ended.out << ended.err;
  const Words lines = split(ended.out + ended.err, '\n');
  EXPECT_THAT(lines, testing::Contains(HasSubstr("PASS")).Times(1));
  EXPECT_THAT(lines, testing::Contains(HasSubstr("has judged nothing")).Times(2));
  EXPECT_EQ(results()["targets"].at(0)["coverage"]["ranks"].at(0).integer(1, 9), 3);
}

TEST_F(Launchers, CopiesOnSeveralMachinesAreToldWhatToDo) {
  environment = {
      {"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "16"}, {"SLURM_STEP_NUM_NODES", "2"}};
  EXPECT_THAT(run({"bench", "ring"}).err, HasSubstr("give --control-address"));
  environment["SLURM_PROCID"] = "5";
  const Ended other = run({"bench", "ring"});
  EXPECT_EQ(other.code, 0);
  EXPECT_THAT(other.err, HasSubstr("copy 5 of 16 has judged nothing"));
  environment = {{"OMPI_COMM_WORLD_RANK", "0"},
                 {"OMPI_COMM_WORLD_SIZE", "16"},
                 {"OMPI_COMM_WORLD_LOCAL_SIZE", "8"}};
  EXPECT_THAT(run({"bench", "ring"}).err, HasSubstr("start it once"));
}

TEST_F(Launchers, LoadATargetThatTheLoginNodeCannot) {
  // The library is usable only once the launcher has started, as on a node with a GPU's driver.
  folder.write("mine.so", "not on the login node");
  folder.write("launch.sh", R"(ln -sf "$PLUGIN" mine.so
for rank in $(seq 0 $(($1 - 1))); do SLURM_PROCID=$rank "$2" & done
wait)");
  environment["PLUGIN"] = built("libtest_plugin.so");
  const Ended ended = run({"check", "./mine.so:sound", "--ranks", "2", "--cases", "10",
                           "--launcher", "sh launch.sh {ranks}"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST_F(Launchers, ThatFailAreNoAllowedSkipAndLeaveAResult) {
  for (const char* command : {"check", "bench"}) {
    const Ended ended = run_with_json({command, built("libtest_plugin.so") + ":sound", "--launcher",
                                       "false {ranks}", "--allow-skips"});
    EXPECT_EQ(ended.code, 3) << command;
    EXPECT_THAT(ended.out, HasSubstr("false ended with status 1"));
    EXPECT_EQ(results()["targets"].at(0)["verdict"].text(), "skipped");
  }
}

TEST_F(Launchers, AreNotStartedByACopyThatIsNotTheFirst) {
  environment = {{"SLURM_PROCID", "5"}, {"SLURM_STEP_NUM_TASKS", "16"}};
  const Ended ended =
      run({"check", built("libtest_plugin.so") + ":sound", "--launcher", "false {ranks}"});
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.err, HasSubstr("copy 5 of 16 has judged nothing"));
}

TEST_F(Launchers, LeaveAMistypedSettingAUsageError) {
  LOCKSTEP_NEEDS("lockstep-worker-openmpi");
  const Ended ended = run({"check", "mpi", "--mca", "coll_tuned_allreduce_algorithm", "rign",
                           "--launcher", "mpiexec --allow-run-as-root -n {ranks}"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("did you mean 'ring'"));
}

TEST_F(Launchers, StartNcclRanksToo) {
  LOCKSTEP_NEEDS("lockstep-worker-openmpi");
  LOCKSTEP_NEEDS("stand-in/bin/lockstep");
  binary = built("stand-in/bin/lockstep");
  const Ended ended =
      run({"check", "nccl", "--ranks", "3", "--cases", "30", "--control-address", "127.0.0.1",
           "--launcher", "mpiexec --allow-run-as-root --oversubscribe -n {ranks}"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

}  // namespace
}  // namespace lockstep
