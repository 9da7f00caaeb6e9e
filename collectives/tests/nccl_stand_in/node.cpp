// Makes the simulator look like a small real node, to the program that this is linked into. The
// variable STAND_IN_GPUS limits the number of its GPUs.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "collectives/support/leading_number.hpp"

namespace {

template <class Function>
Function* simulators(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = simulators(cudaGetDeviceCount, __func__)(count);
  if (const char* most = std::getenv("STAND_IN_GPUS"))
    *count = std::min(*count, lockstep::leading_number(most));
  return error;
}

/// Grids and a benchmark's buffers are sized by these, and at an H100's size they would be slow.
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  const cudaError_t error = simulators(cudaDeviceGetAttribute, __func__)(value, which, device);
  if (which == cudaDevAttrMultiProcessorCount) *value = 8;
  if (which == cudaDevAttrMaxThreadsPerBlock) *value = 64;
  if (which == cudaDevAttrL2CacheSize) *value = 64 << 10;
  return error;
}
