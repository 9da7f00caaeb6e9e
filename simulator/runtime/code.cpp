#include "simulator/runtime/code.hpp"

#include <dlfcn.h>
#include <fatbinary_section.h>

#include <filesystem>

#include "simulator/ptx/fatbin.hpp"

namespace lockstep::sim {
namespace {

Symbol& symbol_at(const Call& call, const void* address, bool is_kernel, cudaError_t otherwise) {
  const auto found = call.process.symbols.find(address);
  require(found != call.process.symbols.end() && found->second.is_kernel == is_kernel, otherwise);
  return found->second;
}

std::string ptx_of(const Library& library) {
  try {
    if (library.has_managed_variables) refuse_managed_variables();
    const void* fatbin = static_cast<const __fatBinC_Wrapper_t*>(library.wrapper)->data;
    return ptx_in({static_cast<const std::byte*>(fatbin), fatbin_size(fatbin)});
  } catch (const Refusal& refusal) {
    Dl_info file{};
    if (::dladdr(library.wrapper, &file) == 0) throw;
    throw Refusal(std::filesystem::path(file.dli_fname).filename().string() + ": " +
                  refusal.what());
  }
}

ModuleId module_on(Call& call, int gpu, Library& library) {
  std::optional<ModuleId>& loaded = library.modules.at(static_cast<std::size_t>(gpu));
  if (!loaded) loaded = call.ask(LoadModule{ptx_of(library)});
  return *loaded;
}

}  // namespace

void refuse_managed_variables() {
  Call::refuse("a __managed__ variable", "use cudaMallocManaged, or a __device__ variable");
}

Symbol& kernel_symbol(const Call& call, const void* function) {
  return symbol_at(call, function, true, cudaErrorInvalidDeviceFunction);
}

KernelOnGpu& kernel_on(Call& call, int gpu, const void* function) {
  Symbol& symbol = kernel_symbol(call, function);
  std::optional<KernelOnGpu>& kernel = symbol.kernels.at(static_cast<std::size_t>(gpu));
  if (kernel) return *kernel;
  LoadedKernel loaded = call.ask(LoadKernel{module_on(call, gpu, *symbol.library), symbol.name});
  const std::size_t taken = std::min(loaded.info.static_shared_bytes, default_shared_bytes);
  kernel = KernelOnGpu{std::move(loaded), default_shared_bytes - taken};
  return *kernel;
}

Region variable_of(Call& call, const void* symbol) {
  const Symbol& variable = symbol_at(call, symbol, false, cudaErrorInvalidSymbol);
  const int gpu = call.thread.gpu;
  const Range range =
      call.ask(FindVariable{module_on(call, gpu, *variable.library), gpu, variable.name});
  require(range.start != 0, cudaErrorInvalidSymbol);
  return call.process.regions[range.start] = {Region::Kind::variable, range.start, range.bytes,
                                              gpu};
}

}  // namespace lockstep::sim
