#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

// A test double of CUDA's runtime. It keeps CUDA's documented rules, in the least forgiving way
// that they allow. Work runs only while its stream is being queried or synchronised, and the host
// faults if it touches device memory. The variable STAND_IN_GPUS sets the number of devices.
namespace stand_in {

/// One piece of work on a stream. It is called repeatedly while it returns cudaErrorNotReady. Any
/// other error is sticky.
using Step = std::function<cudaError_t()>;
void enqueue(cudaStream_t stream, Step step);

/// What a launch takes in place of a kernel's address.
struct Kernel {
  std::size_t argument_bytes;
  void (*run)(const void* argument);
};

/// The position of a thread in its grid. Each thread of a kernel runs as a fiber.
struct Position {
  unsigned thread, threads, block, blocks, layer;
};
const Position& position();
void sync_block();
void let_others_run();
Step as_fibers(const Kernel& kernel, const void* argument, dim3 grid, unsigned threads);

/// These functions manage the simulated device memory.
void* allocate(std::size_t bytes);
void* map(const cudaIpcMemHandle_t& handle);
bool share(void* start, cudaIpcMemHandle_t& handle);
bool release(void* start);
bool is_on_device(const void* start, std::size_t bytes);
void set_accessible(bool accessible);

}  // namespace stand_in
