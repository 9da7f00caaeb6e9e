// Targets for testing the GPU backend: functions with ncclAllReduce's signature, most of them
// faulty, and a plug-in that works on device memory.

#include <lockstep/plugin.h>
#include <nccl.h>

#include <array>
#include <vector>

namespace {

std::size_t size_of(ncclDataType_t type) {
  if (type == ncclInt8 || type == ncclUint8) return 1;
  if (type == ncclFloat16 || type == ncclBfloat16) return 2;
  return type == ncclInt64 || type == ncclUint64 || type == ncclFloat64 ? 8 : 4;
}

int rank_in(ncclComm_t comm) {
  int rank = 0;
  ncclCommUserRank(comm, &rank);
  return rank;
}

}  // namespace

#define ALL_REDUCE(NAME)                                                                     \
  extern "C" ncclResult_t NAME(const void* in, void* out, size_t count, ncclDataType_t type, \
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream)

ALL_REDUCE(sound_on_gpu) { return ncclAllReduce(in, out, count, type, op, comm, stream); }

// No CUDA graph can hold the wait.
ALL_REDUCE(sound_but_waits) {
  if (cudaStreamSynchronize(stream) != cudaSuccess) return ncclUnhandledCudaError;
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_idle_in_graphs) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &status);
  if (status != cudaStreamCaptureStatusNone) return ncclSuccess;
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_lost_tail) { return ncclAllReduce(in, out, count / 4 * 4, type, op, comm, stream); }

ALL_REDUCE(gpu_one_stale_element) {
  const ncclResult_t result = ncclAllReduce(in, out, count, type, op, comm, stream);
  if (count > 9000)
    cudaMemsetAsync(static_cast<char*>(out) + 9000 * size_of(type), 1, size_of(type), stream);
  return result;
}

ALL_REDUCE(gpu_past_the_end) {
  cudaMemsetAsync(static_cast<char*>(out) + count * size_of(type), 0, 1, stream);
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_changes_input) {
  const ncclResult_t result = ncclAllReduce(in, out, count, type, op, comm, stream);
  if (in != out) cudaMemsetAsync(const_cast<void*>(in), 0, count * size_of(type), stream);
  return result;
}

ALL_REDUCE(gpu_host_touch) {
  if (count > 0) *static_cast<volatile char*>(out) = *static_cast<const char*>(in);
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_passes_error_on) {
  const ncclResult_t result = ncclSend(in, count, type, -1, comm, stream);
  return result != ncclSuccess ? result : ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_drops_error) {
  ncclSend(in, count, type, -1, comm, stream);
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

ALL_REDUCE(gpu_rank_stays_out) {
  // Rank 1 skips the second call and not the first, because NCCL connects inside the first.
  static int calls = 0;
  if (rank_in(comm) == 1 && ++calls == 2) return ncclSuccess;
  return ncclAllReduce(in, out, count, type, op, comm, stream);
}

namespace {

int create(const lockstep_bootstrap* bootstrap, void** state) {
  ncclUniqueId mine{};
  if (bootstrap->rank == 0 && ncclGetUniqueId(&mine) != ncclSuccess) return LOCKSTEP_FAILED;
  std::vector<ncclUniqueId> all(static_cast<std::size_t>(bootstrap->world));
  bootstrap->all_gather(bootstrap, &mine, all.data(), sizeof mine);
  auto* comm = reinterpret_cast<ncclComm_t*>(state);
  const ncclResult_t result = ncclCommInitRank(comm, bootstrap->world, all[0], bootstrap->rank);
  return result == ncclSuccess ? LOCKSTEP_OK : LOCKSTEP_FAILED;
}

int run(void* state, const lockstep_call* call) {
  const ncclResult_t result =
      ncclAllReduce(call->input, call->output, call->count, ncclFloat32, ncclSum,
                    static_cast<ncclComm_t>(state), static_cast<cudaStream_t>(call->stream));
  return result == ncclSuccess ? LOCKSTEP_OK : LOCKSTEP_FAILED;
}

}  // namespace

const lockstep_target* const* lockstep_plugin_targets() {
  static const lockstep_target target{.version = LOCKSTEP_PLUGIN_VERSION,
                                      .name = "on-nccl",
                                      .collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE),
                                      .dtypes = LOCKSTEP_BIT(LOCKSTEP_F32),
                                      .ops = LOCKSTEP_BIT(LOCKSTEP_SUM),
                                      .memory = LOCKSTEP_DEVICE_MEMORY,
                                      .create = create,
                                      .run = run};
  static const std::array<const lockstep_target*, 2> all{&target, nullptr};
  return all.data();
}
