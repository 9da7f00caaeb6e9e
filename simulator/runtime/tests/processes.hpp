#pragma once

#include <gmock/gmock.h>

#include "simulator/runtime/control.hpp"
#include "simulator/runtime/tests/kernels.hpp"

// A process has one runtime, whose failures are final. So each test runs in processes of its own.
namespace lockstep::sim::testing {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

#define EXPECT_OK(call) EXPECT_EQ(call, cudaSuccess)

/// Runs `body` in a process that has not joined, and returns what it wrote to stderr.
std::string alone(const std::function<void()>& body);
/// Runs `body` in a process for each rank, with that rank's GPU current.
void on_ranks(int world, const std::function<void(int rank)>& body);
inline void on_one_gpu(const std::function<void()>& body) {
  on_ranks(1, [&](int /*rank*/) { body(); });
}

/// Returns the incidents that this rank has been told of, and forgets them. A rank fails its test
/// if it leaves any.
std::vector<Incident> take_incidents();
/// Returns the one incident's message and notes.
std::string take_incident(Incident::Kind kind);

int* zeros_on_gpu(std::size_t count = 1);
int* pinned_zero();
int read_word(const int* on_gpu);
cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking);
cudaEvent_t new_event(unsigned flags = cudaEventDisableTiming);
/// Returns every rank's `own`, as this rank sees it.
std::vector<int*> share(int* own, int rank);

template <class... Parameters>
cudaError_t launch_with(const cudaLaunchConfig_t& config, void (*kernel)(Parameters...),
                        std::type_identity_t<Parameters>... arguments) {
  std::array<void*, sizeof...(Parameters)> addresses{
      const_cast<void*>(static_cast<const void*>(&arguments))...};
  return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), addresses.data());
}

/// Launches one thread.
void launch(cudaStream_t stream, auto kernel, auto... arguments) {
  EXPECT_OK(launch_with({.stream = stream}, kernel, arguments...));
}

/// Holds up a stream until it is opened.
class Gate {
 public:
  explicit Gate(cudaStream_t stream) { launch(stream, await_value, flag_, 1); }
  void open() { *flag_ = 1; }

 private:
  volatile int* flag_ = pinned_zero();
};

/// Whether the stream still has work once the machine has had ample time.
bool is_held_up(cudaStream_t stream);

}  // namespace lockstep::sim::testing
