// Compiles the built-in kernels with the CUDA policy.

#include <lockstep/detail/cuda_policy.hpp>

#include "collectives/backends/gpu/launches.hpp"
#include "collectives/kernels/bodies.hpp"

namespace lockstep::gpu {

struct BuiltInBody {
  template <class Policy>
  LOCKSTEP_ON_GPU static void run(Policy& policy, const FusedLaunch& job) {
    kernel::built_in(policy, job.two_shot);
  }
};

cudaError_t launch_built_in(const FusedLaunch& arguments, cudaStream_t stream) {
  return launch_fused<BuiltInBody>(arguments, stream);
}

}  // namespace lockstep::gpu
