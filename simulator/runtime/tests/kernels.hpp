#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace lockstep::sim::testing {

struct Padded {
  char small;
  double large;
};

/// Each thread of the grid adds to its own element.
__global__ void add(int* values, int amount);
__global__ void store(volatile int* to, int value);
__global__ void copy_word(volatile int* to, const volatile int* from);
__global__ void await_value(const volatile int* flag, int value);
__global__ void sum_arguments(char first, Padded second, short third, double* sum);
__global__ void at_most_64_threads();
__global__ void store_cluster_size(int* to);
/// Each block takes the next place in `order`, and writes `name` there. Place 0 is the counter.
__global__ void take_a_turn(int* order, int name);
__global__ void bump_counter(int** where);
__global__ void use_multicast(float* values);

const void* counter_symbol();
/// Launches `add` with <<<>>>, from a file that is built with --default-stream per-thread.
void add_on_null_stream(int* values, int amount);

}  // namespace lockstep::sim::testing
