#include <cuda.h>
#include <dlfcn.h>

#include "simulator/runtime/tests/processes.hpp"

namespace lockstep::sim::testing {
namespace {

const void* address_of(auto kernel) { return reinterpret_cast<const void*>(kernel); }

int use_cuda_in(const char* library) {
  void* loaded = ::dlopen(library, RTLD_NOW);
  if (loaded == nullptr) throw std::runtime_error(::dlerror());
  EXPECT_THAT(take_incidents(), IsEmpty());
  return reinterpret_cast<int (*)()>(::dlsym(loaded, "use_cuda"))();
}

TEST(Launch, ArgumentsAreLaidOutAsTheKernelExpects) {
  on_one_gpu([] {
    auto* sum = reinterpret_cast<double*>(zeros_on_gpu(2));
    launch(nullptr, sum_arguments, char{1}, Padded{20, 0.5}, short{300}, sum);
    double got = 0;
    EXPECT_OK(cudaMemcpy(&got, sum, sizeof got, cudaMemcpyDefault));
    EXPECT_EQ(got, 321.5);
  });
}

TEST(Launch, ABadOneGivesCudasErrorAndRunsNothing) {
  on_one_gpu([] {
    int* values = zeros_on_gpu();
    const auto error_of = [&](dim3 grid, dim3 block, std::size_t shared_bytes = 0) {
      return launch_with({grid, block, shared_bytes}, add, values, 1);
    };
    EXPECT_EQ(error_of(0, 1), cudaErrorInvalidConfiguration);
    EXPECT_EQ(error_of({1, 65536}, 1), cudaErrorInvalidConfiguration);
    EXPECT_EQ(error_of(1, {33, 32}), cudaErrorInvalidConfiguration);
    EXPECT_EQ(error_of(1, {1, 1, 65}), cudaErrorInvalidConfiguration);
    EXPECT_EQ(error_of(1, 1, (48 << 10) + 1), cudaErrorInvalidValue);
    EXPECT_EQ(launch_with({1, 65}, at_most_64_threads), cudaErrorInvalidValue);
    EXPECT_EQ(cudaLaunchKernel(values, 1, 1, nullptr, 0, nullptr), cudaErrorInvalidDeviceFunction);
    EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDeviceFunction);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDeviceFunction);
    EXPECT_OK(cudaGetLastError());
    EXPECT_EQ(error_of(1 << 20, 1024), cudaErrorNotSupported);
    EXPECT_THAT(take_incident(Incident::Kind::refusal), HasSubstr("use a smaller grid"));
    EXPECT_EQ(read_word(values), 0);

    const auto most_shared = cudaFuncAttributeMaxDynamicSharedMemorySize;
    EXPECT_EQ(cudaFuncSetAttribute(address_of(add), most_shared, 228 << 10), cudaErrorInvalidValue);
    EXPECT_OK(cudaFuncSetAttribute(address_of(add), most_shared, 100 << 10));
    EXPECT_OK(error_of(1, 1, 100 << 10));
    EXPECT_EQ(read_word(values), 1);
  });
}

TEST(Launch, ClustersMustDivideTheGrid) {
  on_one_gpu([] {
    int* sizes = zeros_on_gpu(16);
    const auto error_of = [&](unsigned blocks, unsigned size) {
      cudaLaunchAttribute cluster{.id = cudaLaunchAttributeClusterDimension,
                                  .val = {.clusterDim = {size, 1, 1}}};
      return launch_with({.gridDim = blocks, .attrs = &cluster, .numAttrs = 1}, store_cluster_size,
                         sizes);
    };
    EXPECT_EQ(error_of(6, 4), cudaErrorInvalidClusterSize);
    EXPECT_EQ(error_of(16, 16), cudaErrorInvalidClusterSize);
    EXPECT_OK(error_of(8, 4));
    EXPECT_EQ(read_word(sizes + 7), 4);
    EXPECT_OK(cudaFuncSetAttribute(address_of(store_cluster_size),
                                   cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    EXPECT_OK(error_of(16, 16));
    EXPECT_EQ(read_word(sizes + 15), 16);
  });
}

TEST(Launch, OccupancyLimitsACooperativeGrid) {
  on_one_gpu([] {
    const void* kernel = address_of(at_most_64_threads);
    const auto blocks_of = [](const void* function, int threads, std::size_t shared_bytes) {
      int blocks = -1;
      EXPECT_OK(
          cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function, threads, shared_bytes));
      return blocks;
    };
    EXPECT_EQ(blocks_of(address_of(add), 1024, 0), 2);
    EXPECT_EQ(blocks_of(kernel, 1, 0), 32);
    EXPECT_EQ(blocks_of(kernel, 65, 0), 0);
    EXPECT_EQ(blocks_of(kernel, 1, 48 << 10), 4);
    EXPECT_OK(cudaLaunchCooperativeKernel(kernel, 4 * 132, 1, nullptr, 48 << 10, nullptr));
    EXPECT_EQ(cudaLaunchCooperativeKernel(kernel, 4 * 132 + 1, 1, nullptr, 48 << 10, nullptr),
              cudaErrorCooperativeLaunchTooLarge);
    EXPECT_THAT(finish().launches, ElementsAre(::testing::Field(&LaunchShape::blocks, 4 * 132)));
  });
}

TEST(Devices, AreH100sWithFewerMultiprocessorsInLargeWorlds) {
  for (const auto& [world, multiprocessors] : {std::pair{2, 132}, {3, 16}}) {
    on_ranks(world, [world = world, multiprocessors = multiprocessors](int rank) {
      cudaDeviceProp properties{};
      EXPECT_OK(cudaGetDeviceProperties(&properties, rank));
      EXPECT_EQ(properties.major * 10 + properties.minor, 90);
      EXPECT_EQ(properties.multiProcessorCount, multiprocessors);
      EXPECT_EQ(cudaSetDevice(world), cudaErrorInvalidDevice);
      std::array<char, 16> id{};
      int named = -1;
      EXPECT_OK(cudaDeviceGetPCIBusId(id.data(), id.size(), rank));
      EXPECT_OK(cudaDeviceGetByPCIBusId(&named, id.data()));
      EXPECT_EQ(named, rank);
      finish();
    });
  }
}

TEST(Refusals, NameWhatIsNotModelledAndLeaveTheMachineRunning) {
  on_one_gpu([] {
    int* values = zeros_on_gpu();
    EXPECT_EQ(cudaFreeArray(nullptr), cudaErrorNotSupported);
    EXPECT_THAT(take_incident(Incident::Kind::refusal), HasSubstr("cudaFreeArray is not modelled"));
    EXPECT_EQ(cuMemRelease(0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_THAT(take_incident(Incident::Kind::refusal), HasSubstr("virtual memory (cuMemRelease)"));
    EXPECT_EQ(launch_with({}, use_multicast, reinterpret_cast<float*>(values)),
              cudaErrorNotSupported);
    EXPECT_THAT(take_incident(Incident::Kind::refusal), HasSubstr("multimem"));
    launch(nullptr, add, values, 3);
    EXPECT_EQ(read_word(values), 3);
  });
}

TEST(Refusals, ALibraryWithNoPtxIsRefusedWhenItFirstLaunches) {
  on_one_gpu([] {
    EXPECT_EQ(use_cuda_in(LOCKSTEP_WITHOUT_PTX), cudaErrorNotSupported);
    EXPECT_THAT(take_incident(Incident::Kind::refusal),
                AllOf(HasSubstr("without_ptx.so"), HasSubstr("no PTX")));
  });
}

TEST(Refusals, AStaticRuntimeIsToldHowToLink) {
  on_one_gpu([] {
    EXPECT_NE(use_cuda_in(LOCKSTEP_STATIC_RUNTIME), cudaSuccess);
    EXPECT_THAT(take_incidents().at(0).message, HasSubstr("link with -cudart shared"));
  });
}

TEST(Driver, FindsTheAllocationOfAPointer) {
  on_ranks(2, [](int rank) {
    const auto start = reinterpret_cast<CUdeviceptr>(zeros_on_gpu(10));
    void* function = nullptr;
    EXPECT_OK(cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &function, 12000, 0));
    CUdeviceptr found = 0;
    std::size_t bytes = 0;
    const auto find = reinterpret_cast<decltype(&cuMemGetAddressRange)>(function);
    EXPECT_EQ(find(&found, &bytes, start + 39), CUDA_SUCCESS);
    EXPECT_EQ(std::pair(found, bytes), std::pair(start, std::size_t{40}));
    int gpu = -1;
    EXPECT_EQ(cuPointerGetAttribute(&gpu, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, start),
              CUDA_SUCCESS);
    EXPECT_EQ(gpu, rank);
    const CUresult error =
        cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start + 40);
    const char* name = nullptr;
    EXPECT_EQ(cuGetErrorName(error, &name), CUDA_SUCCESS);
    EXPECT_STREQ(name, "CUDA_ERROR_INVALID_VALUE");
    EXPECT_OK(cudaGetLastError());
    finish();
  });
}

}  // namespace
}  // namespace lockstep::sim::testing
