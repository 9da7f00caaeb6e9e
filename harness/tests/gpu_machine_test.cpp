// How Lockstep finds a machine's nvcc and NCCL, and the processors that are near a GPU.

#include <thread>

#include "collectives/backends/gpu/nccl_files.hpp"
#include "harness/control/cores.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class GpuMachine : public Program {
 protected:
  /// Configures a project that holds only these lines, with `cmake` as the folder of our modules.
  Ended configure(const std::string& lines) {
    folder.write("CMakeLists.txt",
                 "cmake_minimum_required(VERSION 3.21)\nproject(trial NONE)\n"
                 "set(cmake \"" LOCKSTEP_SOURCE_DIR "/cmake\")\n" +
                     lines + "\n");
    std::filesystem::remove_all(folder / "build");
    binary = "/usr/bin/env";
    return run({"cmake", "-S", ".", "-B", "build"});
  }

  /// Writes an nvcc that says its release, and does `otherwise` when it is asked for anything else.
  void write_nvcc(const std::string& release, const std::string& otherwise) {
    std::filesystem::permissions(
        folder.write("nvcc", "#!/bin/sh\n[ \"$1\" != --version ] || exec echo 'tools, release " +
                                 release + ", V0'\n" + otherwise + "\n"),
        std::filesystem::perms::owner_all);
  }

  /// Lays out NCCL as pip does in the environment `venv`, and returns its library's path.
  std::string install_with_pip() {
    const std::string package = "venv/lib/python3.12/site-packages/nvidia/nccl";
    for (const std::string& part : Words{"venv/bin", package + "/lib", package + "/include"})
      std::filesystem::create_directories(folder / part);
    folder.write(package + "/include/nccl.h", "");
    return folder.write(package + "/lib/libnccl.so.2", "");
  }
};

TEST_F(GpuMachine, AnNvccThatCannotServeIsLeftOutWithItsReason) {
  for (const auto& [release, reason] : {std::pair{"11.5", "11.5"}, {"12.0", "unsupported-host"}}) {
    write_nvcc(release, "echo unsupported-host >&2; exit 1");
    const Ended ended = configure(R"(
        set(LOCKSTEP_CUDA ON)
        set(LOCKSTEP_NVCC "${CMAKE_SOURCE_DIR}/nvcc")
        include("${cmake}/cuda.cmake")
        message(STATUS "CUDA: '${LOCKSTEP_WITH_CUDA}'"))");
    EXPECT_EQ(ended.code, 0) << ended.err;
    EXPECT_THAT(ended.out, HasSubstr("CUDA: ''"));
    EXPECT_THAT(ended.err, HasSubstr(reason));
  }
}

TEST_F(GpuMachine, BlackwellGetsMachineCodeWhereNvccHasIt) {
  for (const auto& [release, list] :
       {std::pair{"12.6", "'80-real;90'"}, {"12.8", "'80-real;90;100-real;120-real'"}}) {
    write_nvcc(release, "");
    EXPECT_THAT(configure(R"(
        include("${cmake}/nvcc.cmake")
        lockstep_try_nvcc("${CMAKE_SOURCE_DIR}/nvcc" problem architectures)
        message(STATUS "'${problem}${architectures}'"))")
                    .out,
                HasSubstr(list));
  }
}

TEST_F(GpuMachine, PipsNcclIsFoundByTheBuildAndByAWorker) {
  const std::string library = install_with_pip();
  EXPECT_EQ(gpu::nccl_files_from_pip("/no/such/bin::" + folder / "venv/bin/"), Words{library});

  environment["PATH"] = folder / "venv/bin:" + std::getenv("PATH");
  environment["NCCL_HOME"] = "";
  const Ended ended = configure(R"(
      set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
      set(CMAKE_FIND_USE_CMAKE_ENVIRONMENT_PATH OFF)
      set(CMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH OFF)
      include("${cmake}/nccl.cmake")
      message(STATUS "${LOCKSTEP_WITH_NCCL} ${LOCKSTEP_NCCL_LIBRARY}"))");
  EXPECT_THAT(ended.out, HasSubstr("ON " + library)) << ended.err;
}

TEST_F(GpuMachine, ARankIsPinnedNearItsGpuIfThereIsRoom) {
  const std::vector<std::size_t> all = own_processors();
  if (all.size() < 2) GTEST_SKIP() << "there is only one processor";
  const std::string last = std::to_string(all.back());
  folder.write("local_cpulist", "5000," + last + "-" + last + ",6000-7000\n");
  const auto first_ranks_processors = [&](int ranks) {
    std::vector<std::size_t> own;
    std::jthread([&] {
      stay_near(folder.path(), ranks);
      const Pinned pinned(0);
      own = own_processors();
    }).join();
    return own;
  };
  EXPECT_THAT(first_ranks_processors(1), testing::ElementsAre(all.back()));
  EXPECT_THAT(first_ranks_processors(2), testing::ElementsAre(all.front()));
}

}  // namespace
}  // namespace lockstep
