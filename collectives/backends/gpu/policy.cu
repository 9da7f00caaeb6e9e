// Compiles the built-in kernels with the CUDA policy.

#include <lockstep/detail/cuda_policy.hpp>

#include "collectives/backends/gpu/launches.hpp"
#include "collectives/kernels/bodies.hpp"

namespace lockstep::gpu {

struct BuiltInBody {
  template <class Policy>
  LOCKSTEP_ON_GPU static void run(Policy& policy, const FusedLaunch& job) {
    job.two_shot ? kernel::two_shot(policy) : kernel::one_shot(policy);
  }
};

cudaError_t launch_built_in(const FusedLaunch& arguments, cudaStream_t stream) {
  return launch_fused<BuiltInBody>(arguments, stream);
}

}  // namespace lockstep::gpu
