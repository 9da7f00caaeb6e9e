#include "collectives/kernels/kernel.hpp"

#include <fmt/core.h>

#include "collectives/kernels/bodies.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep {

const std::vector<Kernel>& built_in_kernels() {
  using namespace kernel;
  static const std::vector<Kernel> all{
      {"one-shot", "a fused kernel: every rank reduces all", one_shot_body, one_shot_body, true},
      {"two-shot", "a fused kernel: each rank reduces a chunk", two_shot_body, two_shot_body, true},
      {"auto", "one-shot for small sizes, and two-shot for large", one_shot_body, two_shot_body,
       true}};
  return all;
}

const Kernel* find_kernel(std::string_view name) {
  for (const Kernel& known : built_in_kernels()) {
    if (known.name == name) return &known;
  }
  return nullptr;
}

std::optional<Kernel> load_kernel(const std::string& path, const std::string& name) {
  void* entry = SharedLibrary(path).find("lockstep_kernel");
  if (entry == nullptr) return std::nullopt;
  const kernel::Definition& definition =
      *reinterpret_cast<const kernel::Definition* (*)()>(entry)();
  if (definition.version == 0 || definition.version > kernel::Definition::present_version) {
    throw UsageError(fmt::format("'{}' has a kernel of version {}, and this Lockstep reads 1 to {}",
                                 path, definition.version, kernel::Definition::present_version));
  }
  if (definition.name == nullptr || definition.all_reduce == nullptr)
    throw UsageError(fmt::format("'{}' has a kernel with no name or no function", path));
  if (!name.empty() && name != definition.name) return std::nullopt;
  return Kernel{definition.name, "", definition.all_reduce};
}

Capabilities kernel_capabilities() {
  return {.collectives = {Collective::all_reduce},
          .max_ranks = kernel::most_ranks,
          .registers = true,
          .shares_buffers = true,
          .repeatable = true,
          .allowed_error = {.exact_arithmetic = true}};
}

}  // namespace lockstep
