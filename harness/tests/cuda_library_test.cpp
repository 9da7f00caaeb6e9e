// What can be said about a user's library for GPUs without running it on one.

#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

class CudaLibrary : public Program {
 protected:
  void SetUp() override { LOCKSTEP_NEEDS("libroot_kernel_cuda.so"); }
};

TEST_F(CudaLibrary, AKernelThatNvccBuiltIsProvedAndRunsOnTheHostToo) {
  const Ended ended =
      run({"check", built("libroot_kernel_cuda.so"), "--ranks", "3", "--cases", "50"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("and the prover"));
}

TEST_F(CudaLibrary, TheSuffixTakesAKernelOrAPluginOnDeviceMemory) {
  for (const char* library : {"libroot_kernel_cuda.so", "libcuda_plugin.so"}) {
    const Ended ended = run({"check", built(library) + "@cuda", "--ranks", "1", "--cases", "5"});
    if (ended.code != 0) {
      EXPECT_THAT(ended.out + ended.err, HasSubstr("no GPU"));
    }
  }
}

TEST_F(CudaLibrary, AnyOtherLibraryIsToldWhatItLacks) {
  for (const auto& [library, message] : {std::pair{"libroot_kernel.so", "nvcc -x cu"},
                                         {"libminimal_plugin.so", "works on host memory"},
                                         {"libchain_schedule.so", "with @nccl"}}) {
    const Ended ended = run({"check", built(library) + "@cuda"});
    EXPECT_EQ(ended.code, 2) << library;
    EXPECT_THAT(ended.err, HasSubstr(message));
  }
}

}  // namespace
}  // namespace lockstep
