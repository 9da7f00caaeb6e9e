// A library that is linked with CUDA's static runtime, as nvcc does by default.

#include <cuda_runtime_api.h>

int use_cuda(void) {
  void* start = 0;
  return (int)cudaMalloc(&start, 1);
}
