// Makes the simulator look like a small real node to the worker for real GPUs, into which this is
// linked. The variable STAND_IN_GPUS limits the number of its GPUs.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "collectives/support/leading_number.hpp"
#include "harness/control/messages.hpp"
#include "harness/tests/stand_in/simulators.hpp"
#include "simulator/runtime/control.hpp"

namespace {

/// Only a kernel's ranks reach each other's memory. Any other process is quicker with a machine of
/// its own, since that need not wait for the other ranks.
void share_a_machine_if_needed() {
  using namespace lockstep;
  const Assignment assignment = decode_assignment(std::getenv(Assignment::variable));
  if (assignment.role != Assignment::Role::run || assignment.one_process ||
      assignment.target.kind != Target::Kind::kernel) {
    return;
  }
  sim::join(
      {.simulator =
           std::filesystem::read_symlink("/proc/self/exe").replace_filename("lockstep-simulator"),
       .folder = assignment.folder,
       .rank = leading_number(std::getenv(Assignment::rank_variable)),
       .world = assignment.ranks,
       // These ranks often wait for the supervisor.
       .grace = std::chrono::milliseconds(1)});
}

}  // namespace

/// This is the first call that a rank makes.
cudaError_t cudaGetDeviceCount(int* count) {
  static std::once_flag once;
  std::call_once(once, [] {
    share_a_machine_if_needed();
    // The targets whose names end in @sim test the kernels' ordering, which takes far longer.
    lockstep::sim::restart({.weak_memory = false});
  });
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
