#include <thread>

#include "simulator/runtime/tests/processes.hpp"

namespace lockstep::sim::testing {
namespace {

bool waits_for_other_work(cudaStream_t waiter, cudaStream_t other) {
  int* word = pinned_zero();
  Gate gate(other);
  launch(waiter, store, word, 1);
  is_held_up(waiter);
  const bool waited = *word == 0;
  gate.open();
  EXPECT_OK(cudaDeviceSynchronize());
  return waited;
}

TEST(Streams, OnlyBlockingOnesAndTheLegacyOneWaitForEachOther) {
  on_one_gpu([] {
    cudaStream_t blocking = new_stream(cudaStreamDefault);
    cudaStream_t non_blocking = new_stream();
    EXPECT_TRUE(waits_for_other_work(blocking, nullptr));
    EXPECT_TRUE(waits_for_other_work(nullptr, blocking));
    EXPECT_TRUE(waits_for_other_work(cudaStreamPerThread, cudaStreamLegacy));
    EXPECT_FALSE(waits_for_other_work(cudaStreamPerThread, blocking));
    EXPECT_FALSE(waits_for_other_work(non_blocking, nullptr));
    EXPECT_FALSE(waits_for_other_work(nullptr, non_blocking));
  });
}

TEST(Streams, CodeBuiltForItGetsTheThreadsOwnDefaultStream) {
  on_one_gpu([] {
    int* word = pinned_zero();
    Gate gate(new_stream(cudaStreamDefault));
    add_on_null_stream(word, 4);
    EXPECT_OK(cudaStreamSynchronize(cudaStreamPerThread));
    EXPECT_EQ(*word, 4);
  });
}

TEST(Streams, ADestroyedOneFinishesItsWorkAndItsHandleIsStale) {
  on_one_gpu([] {
    int* word = pinned_zero();
    cudaStream_t stream = new_stream();
    Gate gate(stream);
    launch(stream, store, word, 1);
    EXPECT_OK(cudaStreamDestroy(stream));
    EXPECT_FALSE(is_held_up(new_stream()));
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorInvalidResourceHandle);
    gate.open();
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT_EQ(*word, 1);
  });
}

TEST(Events, StandForTheWorkBeforeTheirLatestRecord) {
  on_one_gpu([] {
    cudaStream_t first = new_stream();
    cudaStream_t second = new_stream();
    cudaEvent_t event = new_event();
    EXPECT_OK(cudaEventQuery(event));
    Gate before(first);
    EXPECT_OK(cudaEventRecord(event, first));
    EXPECT_OK(cudaStreamWaitEvent(second, event));
    Gate after(first);
    EXPECT_OK(cudaEventRecord(event, first));
    EXPECT_TRUE(is_held_up(second));
    before.open();
    EXPECT_OK(cudaStreamSynchronize(second));
    EXPECT_EQ(cudaEventQuery(event), cudaErrorNotReady);
    EXPECT_OK(cudaGetLastError());
    after.open();
    EXPECT_OK(cudaEventSynchronize(event));
  });
}

TEST(Events, AreTimedOnlyOnceTheyHaveHappened) {
  on_one_gpu([] {
    cudaEvent_t start = new_event(cudaEventDefault);
    cudaEvent_t end = new_event(cudaEventDefault);
    int* values = zeros_on_gpu();
    float elapsed = 0;
    EXPECT_EQ(cudaEventElapsedTime(&elapsed, start, end), cudaErrorInvalidResourceHandle);
    EXPECT_OK(cudaEventRecord(start));
    launch(nullptr, add, values, 1);
    EXPECT_OK(cudaEventRecord(end));
    EXPECT_EQ(cudaEventElapsedTime(&elapsed, start, end), cudaErrorNotReady);
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT_OK(cudaEventElapsedTime(&elapsed, start, end));
    EXPECT_GT(elapsed, 0);
  });
}

TEST(HostFunctions, RunInTheirStreamsOrderAndMayNotCallCuda) {
  on_one_gpu([] {
    int* word = pinned_zero();
    const cudaHostFn_t slowly_triple = [](void* data) {
      // It outlasts the grace, and must still not be taken for a deadlock.
      std::this_thread::sleep_for(3 * Membership{}.grace);
      *static_cast<int*>(data) *= 3;
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorNotPermitted);
    };
    launch(nullptr, add, word, 2);
    EXPECT_OK(cudaLaunchHostFunc(nullptr, slowly_triple, word));
    launch(nullptr, add, word, 1);
    EXPECT_OK(cudaStreamSynchronize(nullptr));
    EXPECT_EQ(*word, 7);
    EXPECT_THAT(finish().incidents, IsEmpty());
  });
}

TEST(Hosts, ThatSpinOnPinnedMemoryLetTheMachineRun) {
  on_one_gpu([] {
    volatile int* word = pinned_zero();
    launch(nullptr, store, word, 1);
    launch(nullptr, await_value, word, 2);
    launch(nullptr, store, word, 3);
    while (*word != 1) {
    }
    *word = 2;
    while (*word != 3) {
    }
    EXPECT_OK(cudaDeviceSynchronize());
  });
}

TEST(Hosts, MayBeRescuedByAnotherThread) {
  on_one_gpu([] {
    int* flag = zeros_on_gpu();
    launch(nullptr, await_value, flag, 1);
    const std::jthread proxy([&] {
      std::this_thread::sleep_for(3 * Membership{}.grace);
      launch(new_stream(), store, flag, 1);
    });
    EXPECT_OK(cudaDeviceSynchronize());
  });
}

TEST(Hosts, ThatPollForEverAreDeadlocked) {
  on_one_gpu([] {
    launch(nullptr, await_value, zeros_on_gpu(), 1);
    while (cudaStreamQuery(nullptr) == cudaErrorNotReady) {
    }
    EXPECT_THAT(take_incident(Incident::Kind::deadlock),
                HasSubstr("the host keeps calling cudaStreamQuery"));
  });
}

}  // namespace
}  // namespace lockstep::sim::testing
