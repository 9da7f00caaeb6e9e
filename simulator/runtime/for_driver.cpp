#include "simulator/runtime/for_driver.hpp"

#include <algorithm>

#include "simulator/runtime/regions.hpp"

namespace lockstep::sim {

int refuse_function(const char* name) {
  const auto begins = [&](std::initializer_list<std::string_view> stems) {
    return std::ranges::any_of(
        stems, [&](std::string_view stem) { return std::string_view(name).starts_with(stem); });
  };
  const std::string what = name;
  return on_host([&](Call& /*call*/) {
    // These are the first that a copy of CUDA's own runtime calls.
    if (begins({"cuGetProcAddress", "cuGetExportTable"})) {
      throw Refusal("the code has CUDA's static runtime in it, which has called " + what +
                    "; link with -cudart shared");
    }
    if (begins({"cuMulticast"}))
      Call::refuse("multicast (" + what + ")", "use the variant that reads each peer's memory");
    if (begins({"cuMemAddress", "cuMemCreate", "cuMemMap", "cuMemUnmap", "cuMemRelease",
                "cuMemSetAccess", "cuMemGetAllocation", "cuMemExport", "cuMemImport",
                "cuMemRetain"})) {
      Call::refuse("virtual memory (" + what + ")", "use cudaMalloc and cudaIpcGetMemHandle");
    }
    if (!begins({"cuda", "__cuda"}))
      Call::refuse("the driver's " + what,
                   "do it with the runtime's API or a kernel, or check on real GPUs");
    Call::refuse(what);
  });
}

int find_range(const void* address, void** start, std::size_t* bytes) {
  return on_machine([&](Call& call) {
    const std::optional<Region> region = region_at(call, address_of(address));
    require(region.has_value());
    *start = pointer_to(region->start);
    *bytes = region->bytes;
  });
}

}  // namespace lockstep::sim
