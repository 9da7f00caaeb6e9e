#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <set>
#include <thread>

#include "simulator/runtime/tests/processes.hpp"

namespace lockstep::sim::testing {
namespace {

using Turns = std::array<int, 25>;

/// Returns the order in which the blocks of three ranks ran. One rank is late with every call.
Turns turns_taken(std::uint64_t seed, int late_rank) {
  void* page =
      ::mmap(nullptr, sizeof(Turns), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  on_ranks(3, [&](int rank) {
    const auto dawdle = [&](int milliseconds = 5) {
      const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
      while (rank == late_rank && std::chrono::steady_clock::now() < end) {
      }
    };
    dawdle();
    int* order = share(zeros_on_gpu(Turns{}.size()), rank)[0];
    // A rank with the harness's pinned memory may compute for long, and is not taken to poll it.
    confine(pinned_zero(), sizeof(int), "the harness's memory");
    restart({.seed = seed});
    if (rank == 2) dawdle(300);
    for (int call = 0; call < 2; ++call) {
      dawdle();
      cudaStream_t stream = new_stream();
      EXPECT_OK(launch_with({.gridDim = 4, .stream = stream}, take_a_turn, order, rank));
      while (cudaStreamQuery(stream) == cudaErrorNotReady) dawdle();
    }
    finish();
    if (rank == 0) {
      EXPECT_OK(cudaMemcpy(page, order, sizeof(Turns), cudaMemcpyDeviceToHost));
    }
  });
  const Turns turns = *static_cast<Turns*>(page);
  ::munmap(page, sizeof(Turns));
  EXPECT_EQ(turns[0], 24);
  return turns;
}

TEST(Ranks, ReplayExactlyWhateverTheirTiming) {
  std::set<Turns> seen;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Turns turns = turns_taken(seed, 0);
    EXPECT_EQ(turns_taken(seed, 2), turns);
    seen.insert(turns);
  }
  EXPECT_GT(seen.size(), 1);
}

TEST(Ranks, PassAFlagRoundEightGpus) {
  on_ranks(8, [](int rank) {
    EXPECT_EQ(gather(std::to_string(rank)), "01234567");
    int* own = zeros_on_gpu();
    int* next = share(own, rank)[static_cast<std::size_t>(rank + 1) % 8];
    if (rank > 0) launch(nullptr, await_value, own, rank);
    launch(nullptr, store, next, rank + 1);
    if (rank == 0) launch(nullptr, await_value, own, 8);
    EXPECT_EQ(read_word(own), rank == 0 ? 8 : rank);
    const Report report = finish();
    EXPECT_THAT(report.incidents, IsEmpty());
    EXPECT_EQ(report.launches.size(), 2);
  });
}

TEST(Ranks, OpenHandlesAsCudaDoes) {
  on_ranks(2, [](int rank) {
    int* own = zeros_on_gpu(4);
    launch(nullptr, store, own, 10 + rank);
    EXPECT_OK(cudaDeviceSynchronize());
    // A handle stands for the start of its allocation, and a second opening gives the same address.
    int* theirs = share(own + 2, rank)[rank == 0 ? 1 : 0];
    EXPECT_EQ(share(own, rank)[rank == 0 ? 1 : 0], theirs);
    EXPECT_OK(cudaIpcCloseMemHandle(theirs));
    EXPECT_EQ(read_word(theirs), 11 - rank);
    EXPECT_OK(cudaIpcCloseMemHandle(theirs));
    EXPECT_EQ(cudaIpcCloseMemHandle(theirs), cudaErrorInvalidValue);

    cudaIpcMemHandle_t handle{};
    void* start = nullptr;
    EXPECT_EQ(cudaIpcOpenMemHandle(&start, handle, 1), cudaErrorInvalidValue);
    EXPECT_EQ(cudaIpcGetMemHandle(&handle, pinned_zero()), cudaErrorInvalidValue);
    EXPECT_OK(cudaIpcGetMemHandle(&handle, own));
    EXPECT_EQ(cudaIpcOpenMemHandle(&start, handle, 1), cudaErrorDeviceUninitialized);
    finish();
  });
}

TEST(Ranks, AreOrderedByASharedEventAndOtherwiseRace) {
  for (const bool waits : {true, false}) {
    on_ranks(2, [&](int rank) {
      int* value = share(zeros_on_gpu(), rank)[0];
      cudaEvent_t event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
      cudaIpcEventHandle_t handle{};
      EXPECT_OK(cudaIpcGetEventHandle(&handle, event));
      if (rank == 1) {
        launch(nullptr, add, value, 1);
        EXPECT_OK(cudaEventRecord(event));
      }
      gather({handle.reserved, sizeof handle}).copy(handle.reserved, sizeof handle, sizeof handle);
      if (rank == 0) {
        EXPECT_OK(cudaIpcOpenEventHandle(&event, handle));
        if (waits) {
          EXPECT_OK(cudaStreamWaitEvent(nullptr, event));
        }
        launch(nullptr, add, value, 1);
      }
      EXPECT_EQ(finish().incidents.empty(), waits);
    });
  }
}

TEST(Ranks, AllHearOfADeadlockAndWhereEachWaits) {
  on_ranks(3, [](int rank) {
    int* flag = zeros_on_gpu();
    if (rank == 1) {
      launch(nullptr, await_value, flag, 1);
      EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorLaunchTimeout);
    } else {
      EXPECT_THROW(gather(""), std::runtime_error);
    }
    EXPECT_THAT(take_incident(Incident::Kind::deadlock),
                AllOf(HasSubstr("await_value"), HasSubstr("rank 1 waits in cudaDeviceSynchronize"),
                      HasSubstr("ranks 0, 2 waits in an exchange"), Not(HasSubstr("could still"))));
  });
}

TEST(Ranks, ThatMeetForDifferentPurposesOrHaveGoneAreDeadlocked) {
  on_ranks(3, [](int rank) {
    gather("");
    if (rank == 0) return;
    EXPECT_THROW(rank == 1 ? void(gather("")) : void(finish()), std::runtime_error);
    EXPECT_THAT(take_incident(Incident::Kind::deadlock),
                AllOf(HasSubstr("rank 0 has exited"), HasSubstr("rank 2 has finished its calls")));
  });
}

TEST(Ranks, MayWaitForEachOtherByTheirOwnMeans) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe(pipe.data()), 0);
  on_ranks(2, [&](int rank) {
    int* flag = share(zeros_on_gpu(), rank)[1];
    char byte = 0;
    if (rank == 0) {
      launch(nullptr, store, flag, 1);
      EXPECT_EQ(::read(pipe[0], &byte, 1), 1);
    } else {
      launch(nullptr, await_value, flag, 1);
      EXPECT_OK(cudaDeviceSynchronize());
      EXPECT_EQ(::write(pipe[1], &byte, 1), 1);
    }
    finish();
  });
  for (const int end : pipe) ::close(end);
}

TEST(Ranks, TakeTheServerWithThem) {
  std::array<int, 2> pipe{};
  ASSERT_EQ(::pipe2(pipe.data(), O_CLOEXEC), 0);
  // The server inherits stdin, so the pipe closes only when it has ended too.
  const int input = ::dup(STDIN_FILENO);
  ::dup2(pipe[1], STDIN_FILENO);
  on_ranks(2, [](int /*rank*/) { launch(nullptr, await_value, zeros_on_gpu(), 1); });
  ::dup2(input, STDIN_FILENO);
  for (const int file : {input, pipe[1]}) ::close(file);
  pollfd watched{pipe[0], POLLIN};
  EXPECT_EQ(::poll(&watched, 1, 60'000), 1);
  ::close(pipe[0]);
}

TEST(Ranks, MayConfineKernelsToPartOfABuffer) {
  on_one_gpu([] {
    int* values = zeros_on_gpu(4);
    confine(values, 8, "the input");
    EXPECT_OK(launch_with({.blockDim = 3}, add, values, 1));
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
    EXPECT_THAT(take_incident(Incident::Kind::stray_access), HasSubstr("the input"));
  });
}

TEST(Alone, AProgramHearsOfRacesAndABadSeedOnStderr) {
  const auto race = [] {
    int* value = zeros_on_gpu();
    for (const int amount : {1, 2}) launch(new_stream(), add, value, amount);
    EXPECT_OK(cudaDeviceSynchronize());
  };
  EXPECT_THAT(alone(race), HasSubstr("add"));
  EXPECT_THAT(alone([] {
                ::setenv("LOCKSTEP_SIM_SEED", "seven", 1);
                EXPECT_EQ(cudaFree(nullptr), cudaErrorNotSupported);
              }),
              HasSubstr("LOCKSTEP_SIM_SEED must be a whole number"));
}

}  // namespace
}  // namespace lockstep::sim::testing
