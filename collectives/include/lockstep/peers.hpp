// Buffers that every rank's kernels can read and write, for a plug-in on device memory. It is
// C++17, and needs only the CUDA runtime. The ranks must be on one machine, with peer access
// between their GPUs.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include <lockstep/plugin.h>

namespace lockstep {

constexpr int most_peers = 16;

/// One buffer on each rank, as this rank sees them. Pass it to kernels by value.
template <class T>
struct Peers {
  T* of[most_peers];
  int rank;
  int world;

  /// Returns the buffer of that rank, which may be this one.
  __host__ __device__ T* operator[](int peer) const { return of[peer]; }
};

namespace detail {

/// Returns LOCKSTEP_OK only if every rank has succeeded. All ranks must call it.
inline int agree_on_status(const lockstep_bootstrap* bootstrap, bool succeeded) {
  bool all[most_peers] = {};
  if (bootstrap->all_gather(bootstrap, &succeeded, all, sizeof succeeded) != LOCKSTEP_OK)
    return LOCKSTEP_FAILED;
  for (int rank = 0; rank < bootstrap->world; ++rank) {
    if (!all[rank]) return LOCKSTEP_FAILED;
  }
  return LOCKSTEP_OK;
}

template <class T>
void unmap_peers(Peers<T>& peers) {
  for (int peer = 0; peer < peers.world; ++peer) {
    if (peer == peers.rank || peers.of[peer] == nullptr) continue;
    cudaIpcCloseMemHandle(peers.of[peer]);
    peers.of[peer] = nullptr;
  }
}

}  // namespace detail

/// Unmaps the peers' buffers and frees this rank's. No kernel of any rank may still be using them,
/// which is so in a plug-in's `destroy`.
template <class T>
void free_peers(Peers<T>& peers) {
  detail::unmap_peers(peers);
  if (peers.of[peers.rank] != nullptr) cudaFree(peers.of[peers.rank]);
  peers = {};
}

/// Allocates `count` zeroed elements on every rank, and maps all of those buffers into each rank.
/// All ranks must call it, and all get the same lockstep_status: LOCKSTEP_UNSUPPORTED for more than
/// `most_peers` ranks, and LOCKSTEP_FAILED if CUDA fails on any rank. Nothing is then left to free.
template <class T>
int allocate_peers(const lockstep_bootstrap* bootstrap, std::size_t count, Peers<T>* peers) {
  *peers = {};
  if (bootstrap->world > most_peers) return LOCKSTEP_UNSUPPORTED;
  peers->rank = bootstrap->rank;
  peers->world = bootstrap->world;

  // cudaMalloc returns no address for zero bytes, and so nothing that could be shared.
  const std::size_t bytes = (count > 0 ? count : 1) * sizeof(T);
  void* own = nullptr;
  if (count <= SIZE_MAX / sizeof(T) && cudaMalloc(&own, bytes) == cudaSuccess)
    peers->of[peers->rank] = static_cast<T*>(own);
  // cudaMemset may return before it has written anything. Without the wait, it could wipe out a
  // flag that a quicker rank has already set.
  cudaIpcMemHandle_t handle{};
  const bool is_ready = peers->of[peers->rank] != nullptr &&
                        cudaMemset(own, 0, bytes) == cudaSuccess &&
                        cudaDeviceSynchronize() == cudaSuccess &&
                        (peers->world == 1 || cudaIpcGetMemHandle(&handle, own) == cudaSuccess);
  int status = detail::agree_on_status(bootstrap, is_ready);

  if (status == LOCKSTEP_OK) {
    cudaIpcMemHandle_t handles[most_peers];
    bool is_mapped =
        bootstrap->all_gather(bootstrap, &handle, handles, sizeof handle) == LOCKSTEP_OK;
    for (int peer = 0; is_mapped && peer < peers->world; ++peer) {
      if (peer == peers->rank) continue;
      void* theirs = nullptr;
      is_mapped = cudaIpcOpenMemHandle(&theirs, handles[peer], cudaIpcMemLazyEnablePeerAccess) ==
                  cudaSuccess;
      if (is_mapped) peers->of[peer] = static_cast<T*>(theirs);
    }
    status = detail::agree_on_status(bootstrap, is_mapped);
  }
  if (status == LOCKSTEP_OK) return status;

  // CUDA wants a buffer to be unmapped everywhere before its owner frees it.
  detail::unmap_peers(*peers);
  detail::agree_on_status(bootstrap, true);
  free_peers(*peers);
  return status;
}

}  // namespace lockstep
