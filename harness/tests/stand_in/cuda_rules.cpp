// Holds the worker for real GPUs to rules of CUDA whose breach would show on a real GPU only now
// and then, or only as lost time. Here each breach is an error. A user's code is held to none.

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/tests/stand_in/simulators.hpp"

namespace {

std::mutex rules_mutex;
std::set<const void*> loaded_kernels;
bool pool_keeps_memory = false;
/// For each stream, the sources of its unfinished copies from the host, with what they held.
std::map<cudaStream_t, std::vector<std::pair<const void*, std::string>>> sources_in_use;

bool is_in_worker(const void* address) {
  Dl_info theirs{};
  Dl_info ours{};
  ::dladdr(address, &theirs);
  ::dladdr(&rules_mutex, &ours);
  return theirs.dli_fbase == ours.dli_fbase;
}

/// CUDA loads a kernel at its first launch, and may have to compile it then. That can take longer
/// than the other ranks wait.
bool would_load_late(const void* kernel) {
  const std::scoped_lock lock(rules_mutex);
  return !loaded_kernels.contains(kernel) && is_in_worker(kernel);
}

}  // namespace

/// This is how a program has a kernel loaded. The simulator is not asked, since it would decode
/// kernels that never run.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  if (!is_in_worker(kernel)) return simulators(cudaFuncGetAttributes, __func__)(attributes, kernel);
  const std::scoped_lock lock(rules_mutex);
  loaded_kernels.insert(kernel);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  using Launch = cudaError_t(const void*, dim3, dim3, void**, std::size_t, cudaStream_t);
  if (would_load_late(kernel)) return cudaErrorJitCompilationDisabled;
  static auto* const launch = simulators<Launch>(cudaLaunchKernel, __func__);
  return launch(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  if (would_load_late(kernel)) return cudaErrorJitCompilationDisabled;
  return simulators(cudaLaunchCooperativeKernel, __func__)(kernel, grid, block, arguments,
                                                           shared_bytes, stream);
}

/// CUDA may read the source at any time until the stream has finished the copy.
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (kind == cudaMemcpyHostToDevice && is_in_worker(__builtin_return_address(0))) {
    const std::scoped_lock lock(rules_mutex);
    sources_in_use[stream].emplace_back(from, std::string(static_cast<const char*>(from), bytes));
  }
  static auto* const copy = simulators(cudaMemcpyAsync, __func__);
  return copy(to, from, bytes, kind, stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  bool intact = true;
  {
    const std::scoped_lock lock(rules_mutex);
    for (const auto& [source, held] : sources_in_use[stream])
      intact = intact && std::memcmp(source, held.data(), held.size()) == 0;
    sources_in_use.erase(stream);
  }
  static auto* const synchronize = simulators(cudaStreamSynchronize, __func__);
  return intact ? synchronize(stream) : cudaErrorInvalidHostPointer;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(rules_mutex);
  sources_in_use.erase(stream);
  return simulators(cudaStreamDestroy, __func__)(stream);
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr which, void* value) {
  if (const std::scoped_lock lock(rules_mutex); which == cudaMemPoolAttrReleaseThreshold)
    pool_keeps_memory = *static_cast<std::uint64_t*>(value) > 0;
  return simulators(cudaMemPoolSetAttribute, __func__)(pool, which, value);
}

/// By default, a pool gives its memory back at each synchronisation, and must then map it again.
cudaError_t cudaMallocAsync(void** start, std::size_t bytes, cudaStream_t stream) {
  if (const std::scoped_lock lock(rules_mutex);
      !pool_keeps_memory && is_in_worker(__builtin_return_address(0)))
    return cudaErrorNotPermitted;
  return simulators(cudaMallocAsync, __func__)(start, bytes, stream);
}
