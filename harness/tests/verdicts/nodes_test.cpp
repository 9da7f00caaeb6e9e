// Pretended nodes. `selftest` has the planted faults; these tests are about the flags and the
// reports.

#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

class PretendedNodes : public Functions {
 protected:
  JsonField target() const { return results()["targets"].at(0); }
  bool runs_on(const std::string& library, const Words& flags = {}) {
    return run(Words{"list"} + flags).out.find(library + "\n") != std::string::npos;
  }
};

TEST_F(PretendedNodes, AreSpentOnAFunctionThatAsksAndAreShrunkAndReplayed) {
  const Words check{"check", "mpi:" + built("libas_written_openmpi.so") + ":wrong_on_other_hosts",
                    "--cases", "200"};
  EXPECT_EQ(run_with_json(check + sums + Words{"--ranks", "3"}).code, 1);
  ASSERT_EQ(findings().size(), 1);
  EXPECT_EQ(findings()[0]["case"]["nodes"].text(), "1,1,1");
  EXPECT_EQ(run({"replay", findings()[0]["replay"].text()}).code, 1);

  const Ended real = run(check + sums + Words{"--ranks", "3", "--nodes", "real"});
  EXPECT_EQ(real.code, 0);
  EXPECT_THAT(real.out, HasSubstr("it asks for its node, and no nodes were pretended"));
  EXPECT_EQ(this->check("right", "2", sums + Words{"--cases", "50"}).code, 0);
  EXPECT_EQ(target()["coverage"]["nodes"].size(), 0);
}

TEST_F(PretendedNodes, TrafficBetweenThemIsCountedApart) {
  EXPECT_EQ(run_with_json({"check", "planted:sound-two-levels", "--nodes", "2,1", "--dtype", "f32",
                           "--cases", "60"})
                .code,
            0);
  ASSERT_EQ(target()["node_traffic"].size(), 1);
  // The two leaders exchange the buffer. On the first node, so do its two ranks, and one gets the
  // result.
  const JsonField sample = target()["node_traffic"].at(0);
  const std::uint64_t bytes = sample["bytes"].whole(0, SIZE_MAX);
  EXPECT_EQ(sample["between_nodes_bytes"].whole(0, SIZE_MAX), 2 * bytes);
  EXPECT_EQ(sample["within_nodes_bytes"].whole(0, SIZE_MAX), 3 * bytes);
}

TEST_F(PretendedNodes, AreRefusedWhereTheyMeanNothing) {
  for (const auto& [flags, message] : std::vector<std::pair<Words, std::string>>{
           {{"ring", "--nodes", "2,2"}, "is for targets that run on MPI"},
           {{"mpi", "--nodes", "2,2", "--ranks", "3"}, "--ranks names others"},
           {{"mpi", "--nodes", "2,2", "--nodes", "real"}, "not both"},
           {{"mpi", "--nodes", "2x2"}, "such as 4,4,2"},
           {{"mpi", "--nodes", "2,2", "--launcher", "mpiexec -n {ranks}"}, "cannot pretend"}}) {
    const Ended ended = run(Words{"check"} + flags);
    EXPECT_EQ(ended.code, 2) << message;
    EXPECT_THAT(ended.err, HasSubstr(message));
  }
}

TEST_F(PretendedNodes, AComponentThatDidNotRunIsNoPass) {
  if (!runs_on("Open MPI v4.1.4")) GTEST_SKIP() << "needs Open MPI 4.1.4";
  const Words han = Words{"check", "mpi", "--mca", "coll_han_priority"};
  // An all-reduce might meet one of han's faults, and wait out a hang.
  const Words few{"--collective", "broadcast", "--dtype", "f32", "--cases", "2"};
  const Ended alone = run(han + Words{"100", "--ranks", "3"} + few);
  EXPECT_EQ(alone.code, 3);
  EXPECT_THAT(alone.out, HasSubstr("han (it does not run on one host"));
  EXPECT_THAT(run(han + Words{"20", "--nodes", "2,1"} + few).out,
              HasSubstr("tuned has the higher priority"));
  EXPECT_THAT(run(han + Words{"100", "--nodes", "2,1"} + few).out, Not(HasSubstr("component han")));
}

TEST_F(PretendedNodes, ShowTheCrashOfHan) {
  if (!runs_on("Open MPI v4.1.4")) GTEST_SKIP() << "needs Open MPI 4.1.4";
  const Ended ended = run(Words{"check", "mpi", "--mca", "coll_han_priority", "100", "--nodes",
                                "2,1", "--min-count", "16385", "--cases", "8", "--timeout", "1s"} +
                          sums);
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.out, HasSubstr("which is MPI_IN_PLACE plus 65,536 bytes"));
  EXPECT_THAT(ended.out, HasSubstr("mca_coll_han_allreduce_intra"));
}

TEST_F(PretendedNodes, WorkOnMpichToo) {
  LOCKSTEP_NEEDS("lockstep-worker-mpich");
  const Words mpich = sums + Words{"--mpi", "mpich", "--cases", "60"};
  EXPECT_EQ(
      run(Words{"check", "mpi", "planted:sound-node-windows", "--nodes", "2,2:cyclic"} + mpich)
          .code,
      0);
  EXPECT_EQ(run(Words{"check", "planted:assumes-equal-nodes", "--nodes", "2,1"} + mpich).code, 1);
}

}  // namespace
}  // namespace lockstep
