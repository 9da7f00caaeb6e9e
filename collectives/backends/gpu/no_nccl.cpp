#include "collectives/backends/gpu/nccl.hpp"

namespace lockstep::gpu {

std::unique_ptr<Nccl> load_nccl(const std::string& /*path*/, const std::string& /*function*/) {
  throw EnvironmentError("this Lockstep was built where there was no nccl.h");
}

}  // namespace lockstep::gpu
