#include "simulator/runtime/tests/kernels.hpp"

namespace lockstep::sim::testing {

__device__ int counter = 40;

__global__ void add(int* values, int amount) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

__global__ void store(volatile int* to, int value) { *to = value; }

__global__ void copy_word(volatile int* to, const volatile int* from) { *to = *from; }

__global__ void await_value(const volatile int* flag, int value) {
  while (*flag != value) {
  }
}

__global__ void sum_arguments(char first, Padded second, short third, double* sum) {
  *sum = first + second.small + second.large + third;
}

__global__ void __launch_bounds__(64) at_most_64_threads() {}

__global__ void store_cluster_size(int* to) {
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(to[blockIdx.x]));
}

__global__ void take_a_turn(int* order, int name) { order[1 + atomicAdd_system(order, 1)] = name; }

__global__ void bump_counter(int** where) {
  ++counter;
  *where = &counter;
}

__global__ void use_multicast(float* values) {
  asm volatile("multimem.st.relaxed.sys.global.f32 [%0], %1;" : : "l"(values), "f"(1.0F));
}

const void* counter_symbol() { return &counter; }

void add_on_null_stream(int* values, int amount) { add<<<1, 1>>>(values, amount); }

}  // namespace lockstep::sim::testing
