#include <sys/mman.h>

#include <numeric>

#include "simulator/runtime/tests/processes.hpp"

namespace lockstep::sim::testing {
namespace {

cudaMemoryType type_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  EXPECT_OK(cudaPointerGetAttributes(&attributes, pointer));
  return attributes.type;
}

TEST(Memory, LargeAndPitchedCopiesArriveWhole) {
  on_one_gpu([] {
    std::vector<int> sent(1 << 18);
    std::iota(sent.begin(), sent.end(), 0);
    std::vector<int> back(sent.size());
    int* values = zeros_on_gpu(sent.size());
    EXPECT_OK(cudaMemcpy(values, sent.data(), 1 << 20, cudaMemcpyHostToDevice));
    EXPECT_OK(cudaMemcpy(back.data(), values, 1 << 20, cudaMemcpyDeviceToHost));
    EXPECT_TRUE(back == sent);

    std::array<int, 6> corner{};
    EXPECT_OK(cudaMemset2D(values, 40, 0xFF, 4, 2));
    EXPECT_OK(cudaMemcpy2D(corner.data(), 8, values, 40, 8, 3, cudaMemcpyDeviceToHost));
    EXPECT_THAT(corner, ElementsAre(-1, 1, -1, 11, 20, 21));
  });
}

TEST(Memory, BadRangesGiveCudasErrors) {
  on_one_gpu([] {
    int* values = zeros_on_gpu(2);
    std::array<int, 3> host{};
    void* start = nullptr;
    EXPECT_EQ(cudaMemcpy(values, host.data(), 9, cudaMemcpyHostToDevice), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemcpy(values, host.data(), 4, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemset(host.data(), 0, 4), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemset2D(values, 2, 0, 4, 2), cudaErrorInvalidPitchValue);
    EXPECT_EQ(cudaMalloc(&start, std::size_t{1} << 40), cudaErrorMemoryAllocation);
    EXPECT_EQ(cudaFree(values + 1), cudaErrorInvalidValue);
    EXPECT_OK(cudaFree(values));
    EXPECT_EQ(cudaFree(values), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemset(values, 0, 4), cudaErrorInvalidValue);
  });
}

TEST(Memory, WhatIsFreedCanBeAllocatedAgain) {
  on_one_gpu([] {
    for (int i = 0; i < 3; ++i) {
      void* start = nullptr;
      EXPECT_OK(cudaMalloc(&start, std::size_t{10} << 30));
      EXPECT_OK(cudaFree(start));
    }
  });
}

TEST(Memory, TheHostFaultsOnDeviceMemory) {
  EXPECT_DEATH(*static_cast<volatile int*>(zeros_on_gpu()) = 1, "");
}

TEST(Memory, FreeingWaitsForTheGpu) {
  on_one_gpu([] {
    int* values = zeros_on_gpu();
    int* done = pinned_zero();
    launch(new_stream(), store, done, 1);
    EXPECT_OK(cudaFree(values));
    EXPECT_EQ(*done, 1);
  });
}

TEST(Memory, AnAsynchronousFreeTakesItsTurnInTheStream) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream();
    void* start = nullptr;
    EXPECT_OK(cudaMallocAsync(&start, 4, stream));
    launch(stream, store, static_cast<int*>(start), 1);
    EXPECT_OK(cudaFreeAsync(start, stream));
    EXPECT_OK(cudaStreamSynchronize(stream));
    launch(stream, store, static_cast<int*>(start), 2);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
    take_incident(Incident::Kind::stray_access);
    EXPECT_EQ(cudaMalloc(&start, 4), cudaErrorIllegalAddress);
    EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
    EXPECT_EQ(cudaGetLastError(), cudaErrorIllegalAddress);
  });
}

TEST(Memory, SettingAndStagingDoNotWaitForTheGpu) {
  on_one_gpu([] {
    int* values = zeros_on_gpu(3);
    const int staged = 7;
    // Each of these might still be under way when a non-blocking stream reads what it writes.
    const std::array<std::function<cudaError_t(int*)>, 3> writers{
        [](int* to) { return cudaMemset(to, 1, 4); },
        [&](int* to) { return cudaMemcpy(to, &staged, 4, cudaMemcpyHostToDevice); },
        [&](int* to) { return cudaMemcpy(to, values + 2, 4, cudaMemcpyDeviceToDevice); }};
    for (const auto& write : writers) {
      EXPECT_OK(write(values));
      EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
      EXPECT_OK(cudaDeviceSynchronize());
    }
    EXPECT_OK(cudaMemcpy(values, pinned_zero(), 4, cudaMemcpyHostToDevice));
    EXPECT_OK(cudaStreamQuery(nullptr));
  });
}

TEST(Memory, PageableSourcesAreReadAtOnceAndPinnedOnesLater) {
  on_one_gpu([] {
    int* values = zeros_on_gpu(2);
    cudaStream_t stream = new_stream(cudaStreamDefault);
    Gate gate(stream);
    int pageable = 1;
    int* pinned = pinned_zero();
    EXPECT_OK(cudaMemcpyAsync(values, &pageable, 4, cudaMemcpyHostToDevice, stream));
    EXPECT_OK(cudaMemcpyAsync(values + 1, pinned, 4, cudaMemcpyHostToDevice, stream));
    pageable = *pinned = 2;
    gate.open();
    EXPECT_EQ(read_word(values), 1);
    EXPECT_EQ(read_word(values + 1), 2);
  });
}

TEST(Memory, KernelsReachManagedAndRegisteredMemory) {
  on_one_gpu([] {
    void* managed = nullptr;
    EXPECT_OK(cudaMallocManaged(&managed, 4));
    std::array<int, 3> stack{10, 20, 30};
    EXPECT_OK(cudaHostRegister(stack.data(), 4, 0));
    EXPECT_OK(cudaHostRegister(&stack[1], 4, 0));
    EXPECT_EQ(cudaHostRegister(&stack[1], 8, 0), cudaErrorHostMemoryAlreadyRegistered);
    EXPECT_THAT((std::array{type_of(managed), type_of(&stack[1]), type_of(&stack[2])}),
                ElementsAre(cudaMemoryTypeManaged, cudaMemoryTypeHost, cudaMemoryTypeUnregistered));
    launch(nullptr, copy_word, static_cast<int*>(managed), stack.data());
    EXPECT_OK(cudaHostUnregister(stack.data()));
    launch(nullptr, add, &stack[1], 1);
    EXPECT_OK(cudaHostUnregister(&stack[1]));
    EXPECT_EQ(*static_cast<int*>(managed), 10);
    EXPECT_THAT(stack, ElementsAre(10, 21, 30));
    EXPECT_OK(cudaHostRegister(stack.data(), sizeof stack, 0));
    launch(nullptr, add, &stack[2], 2);
    EXPECT_OK(cudaHostUnregister(stack.data()));
    EXPECT_EQ(stack[2], 32);

    void* shared = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT_EQ(cudaHostRegister(shared, 1, 0), cudaErrorNotSupported);
    EXPECT_THAT(take_incident(Incident::Kind::refusal), HasSubstr("memory that processes share"));
  });
}

TEST(Memory, EachGpuHasItsOwnVariables) {
  EXPECT_THAT(alone([] {
                void* where = nullptr;
                EXPECT_OK(cudaMallocHost(&where, sizeof(int*)));
                launch(nullptr, bump_counter, static_cast<int**>(where));
                EXPECT_OK(cudaDeviceSynchronize());
                EXPECT_EQ(read_word(*static_cast<int**>(where)), 41);
                int value = 0;
                EXPECT_OK(cudaSetDevice(1));
                EXPECT_OK(cudaMemcpyFromSymbol(&value, counter_symbol(), 4));
                EXPECT_EQ(value, 40);
                EXPECT_EQ(cudaMemcpyToSymbol(counter_symbol(), &value, 4, 1),
                          cudaErrorInvalidValue);
                EXPECT_EQ(cudaMemcpyToSymbol(&value, &value, 4), cudaErrorInvalidSymbol);
                EXPECT_OK(cudaSetDevice(0));
                EXPECT_OK(cudaDeviceReset());
                EXPECT_OK(cudaMemcpyFromSymbol(&value, counter_symbol(), 4));
                EXPECT_EQ(value, 40);
              }),
              IsEmpty());
}

TEST(Memory, KernelsNeedPeerAccessAndCopiesDoNot) {
  EXPECT_THAT(alone([] {
                int* far = zeros_on_gpu();
                launch(nullptr, add, far, 5);
                EXPECT_OK(cudaSetDevice(7));
                void* near = nullptr;
                EXPECT_OK(cudaMalloc(&near, 4));
                EXPECT_OK(cudaMemcpyPeer(near, 7, far, 0, 4));
                EXPECT_EQ(read_word(static_cast<int*>(near)), 5);
                EXPECT_OK(cudaDeviceEnablePeerAccess(0, 0));
                EXPECT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
                launch(nullptr, add, far, 1);
                EXPECT_EQ(read_word(far), 6);
                EXPECT_OK(cudaDeviceDisablePeerAccess(0));
                launch(nullptr, add, far, 1);
                EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
              }),
              HasSubstr("lockstep: "));
}

}  // namespace
}  // namespace lockstep::sim::testing
