#include "harness/tests/verdicts/functions.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class Override : public Functions {
 protected:
  Ended check_preloaded(const std::string& files, const Words& flags = {}) {
    return run(
        Words{"check", "mpi", "--env", "LD_PRELOAD=" + files, "--ranks", "2", "--cases", "20"} +
        sums + flags);
  }
};

TEST_F(Override, IsSetUpByItsOwnMpiInit) {
  EXPECT_EQ(check_preloaded(built("libpmpi_override.so")).code, 0);
  EXPECT_EQ(check_preloaded(built("liboverride_openmpi.so")).code, 1);
  LOCKSTEP_NEEDS("liboverride_mpich.so");
  EXPECT_EQ(check_preloaded(built("liboverride_mpich.so"), {"--mpi", "mpich"}).code, 1);
}

TEST_F(Override, IsSetUpWhenItIsOnlyNamed) {
  const std::string named = "mpi:" + built("liboverride_openmpi.so") + ":MPI_Allreduce";
  EXPECT_EQ(run(Words{"check", named, "--ranks", "2", "--cases", "20"} + sums).code, 1);
}

TEST_F(Override, IsRefusedIfTheLoaderLeftItOut) {
  folder.write("text.so", "not a library");
  const std::string sound = built("libpmpi_override.so");
  for (const std::string& files : Words{"./missing.so", "./text.so", "text.so",
                                        sound + ":./missing.so", sound + " ./missing.so"}) {
    const Ended ended = check_preloaded(files);
    EXPECT_EQ(ended.code, 2) << files;
    EXPECT_THAT(ended.err, HasSubstr("the loader did not load it"));
  }
  environment["LD_PRELOAD"] = "./missing.so";
  EXPECT_EQ(check("right", "2").code, 2);
  EXPECT_EQ(run({"check", "ring", "--cases", "20"}).code, 0) << "no preload could replace it";
}

TEST_F(Override, IsRefusedIfALauncherLeftItOut) {
  const Ended ended = check_preloaded(
      built("liboverride_openmpi.so"),
      {"--launcher", "env -u LD_PRELOAD mpiexec --allow-run-as-root --oversubscribe -n {ranks}"});
  EXPECT_EQ(ended.code, 2) << ended.out;
  EXPECT_THAT(ended.err, HasSubstr("the loader did not load it"));
}

TEST_F(Override, IsRefusedIfItIsLinkedWithAnotherMpi) {
  LOCKSTEP_NEEDS("liboverride_mpich.so");
  const Ended ended = check_preloaded(built("liboverride_mpich.so"));
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("Choose the MPI with --mpi"));
}

}  // namespace
}  // namespace lockstep
