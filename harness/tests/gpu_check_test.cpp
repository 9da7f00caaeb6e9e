// scripts/gpu-check, and the bundle that it packs.

#include "harness/tests/stand_in.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(StandIn, EveryRowOfGpuCheckPassesOnSeveralGpusAndOnOne) {
  binary = LOCKSTEP_SOURCE_DIR "/scripts/gpu-check";
  environment["STAND_IN_GPUS"] = "3";
  Ended ended = run({"--prefix", built("stand-in"), "--quick"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr(" 0 failed, 1 skipped"));
  EXPECT_THAT(ended.out, HasSubstr("PASS  arithmetic beside the simulator"));

  // These are the rows that take another path on one GPU, or with this release.
  environment["STAND_IN_GPUS"] = "1";
  environment["STAND_IN_VERSION"] = "22809";
  ended = run({"--prefix", built("stand-in"), "--quick", "--only",
               "^auto@cuda|^ring|plug-in|over auto|known fault|beside NCCL"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("5 passed, 0 failed, 1 skipped"));
}

/// These tests give the script a tree whose programs are scripts too.
class GpuCheck : public Program {
 protected:
  void write_program(const std::string& name, const std::string& body) {
    std::filesystem::create_directories(std::filesystem::path(folder / name).parent_path());
    std::filesystem::permissions(folder.write(name, "#!/bin/sh\n" + body + "\n"),
                                 std::filesystem::perms::owner_all);
  }

  /// Runs the chosen rows with a lockstep that has one GPU, and otherwise does what `body` says.
  Ended run_rows(const std::string& rows, const std::string& body, const char* seconds = "590") {
    write_program("tree/bin/lockstep",
                  "[ $1 != list ] || exec echo 'auto@cuda  yes  a kernel, on 1 x Card'\n" + body);
    binary = LOCKSTEP_SOURCE_DIR "/scripts/gpu-check";
    return run({"--prefix", folder / "tree", "--only", rows, "--seconds", seconds});
  }
};

TEST_F(GpuCheck, ARowMustHaveJudgedEnoughCases) {
  EXPECT_EQ(run_rows("^ring", "echo 'result   1,200 ok'").code, 0);
  for (const char* body : {"echo 'result   7 ok, 393 skipped'", "echo '1 target, 0 failed'"}) {
    const Ended ended = run_rows("^ring", body);
    EXPECT_EQ(ended.code, 3);
    EXPECT_THAT(ended.out, HasSubstr("and needs 200"));
  }
}

TEST_F(GpuCheck, ARowThatCannotRunIsASkipWithItsReasonAndNoPass) {
  const Ended ended = run_rows("@cuda on|^ring", R"(case "$*" in
    *ring*) printf 'SKIP  ring@nccl   0 cases\n  could not run: no link\nthe end\n'; exit 3 ;;
    *) echo 'result   400 ok' ;;
  esac)");
  EXPECT_EQ(ended.code, 3);
  EXPECT_THAT(ended.out,
              testing::ContainsRegex("SKIP  ring@nccl on 2 ranks +could not run: no link"));
  EXPECT_THAT(ended.out, HasSubstr("3 passed, 0 failed, 1 skipped"));
}

TEST_F(GpuCheck, ARunOfMostlySkipsIsNoPass) {
  const std::string passes = "echo 'result   400 ok'";
  EXPECT_EQ(run_rows("^ring|^arithmetic|beside NCCL", passes).code, 3);
  EXPECT_EQ(run_rows("no such row", passes).code, 3);
  const Ended late = run_rows("^ring", passes, "1");
  EXPECT_EQ(late.code, 3);
  EXPECT_THAT(late.out, HasSubstr("out of time"));
}

TEST_F(GpuCheck, AViolationOrAMissedFaultFails) {
  EXPECT_EQ(run_rows("^ring", "echo 'result   400 ok'; exit 1").code, 1);
  EXPECT_EQ(run_rows("planted lost", "echo 'PASS  it'").code, 1);
  EXPECT_EQ(run_rows("planted lost", "echo 'FAIL  it   memory'; exit 1").code, 1);
  EXPECT_EQ(run_rows("planted lost", "echo 'FAIL  it   result'; exit 1").code, 0);
}

TEST_F(GpuCheck, TheSanitizerGetsExactBuffersAndMustSeeAPlantedRead) {
  write_program("tools/compute-sanitizer", "shift 6; exec \"$@\"");
  write_program("tree/lib/lockstep/planted-cuda.so", "");
  environment["PATH"] = folder / "tools:" + std::getenv("PATH");
  const Ended ended =
      run_rows("sanitizer", "[ $LOCKSTEP_EXACT_BUFFERS = 1 ] && echo 'result   60 ok'");
  EXPECT_THAT(ended.out, HasSubstr("PASS  compute-sanitizer memcheck"));
  EXPECT_THAT(ended.out, HasSubstr("FAIL  compute-sanitizer on a planted read"));
}

TEST_F(GpuCheck, ABundleUsesItsOwnCxxLibraryOnlyIfTheMachinesIsOlder) {
  write_program("tree/lib/lockstep/planted-nccl.so", "");
  std::filesystem::create_directories(folder / "tree/bin");
  for (const char* name : {"bin/lockstep", "lib/lockstep/lockstep-keeper",
                           "lib/lockstep/lockstep-worker", "lib/lockstep/lockstep-worker-cuda"}) {
    std::filesystem::copy_file(built("lockstep-keeper"), folder / "tree/" + name);
  }
  binary = "/usr/bin/env";
  ASSERT_EQ(run({LOCKSTEP_SOURCE_DIR "/scripts/gpu-pack", "tree", "bundle.tar.gz"}).code, 0);
  ASSERT_EQ(run({"tar", "-xf", "bundle.tar.gz"}).code, 0);

  const auto loaded = [&] {
    const std::string text = run({"LD_DEBUG=libs", "lockstep-gpu-check/bin/lockstep"}).err;
    for (const std::string& line : split(text, '\n')) {
      if (line.find("calling init") != std::string::npos && line.ends_with("/libstdc++.so.6"))
        return line;
    }
    return std::string();
  };
  EXPECT_THAT(loaded(), AllOf(HasSubstr("libstdc++"), Not(HasSubstr("lockstep-gpu-check"))));
  write_program("old/libstdc++.so.6", "GLIBCXX_3.4.19");
  environment["LD_LIBRARY_PATH"] = folder / "old";
  EXPECT_THAT(loaded(), HasSubstr("lockstep-gpu-check"));
}

}  // namespace
}  // namespace lockstep
