// The functions that nvcc's generated code calls. Its headers declare them only for that code.

#include "simulator/runtime/code.hpp"

namespace lockstep::sim {
namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes;
  cudaStream_t stream;
};

/// It is a stack, because the arguments of a launch may themselves launch kernels.
thread_local std::vector<Configuration> configurations;

Library* library_of(void** handle) { return reinterpret_cast<Library*>(handle); }

void add_symbol(void** library, const void* address, const char* name, bool is_kernel) {
  Call("registration")
      .process.symbols.emplace(address, Symbol{library_of(library), name, is_kernel});
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
extern "C" {

void** __cudaRegisterFatBinary(void* wrapper) {
  return reinterpret_cast<void**>(new Library{wrapper});
}

void __cudaRegisterFatBinaryEnd(void** /*library*/) {}

void __cudaUnregisterFatBinary(void** library) {
  std::erase_if(Call("registration").process.symbols,
                [&](const auto& symbol) { return symbol.second.library == library_of(library); });
  delete library_of(library);
}

// Both of these are passed further arguments, which say nothing that the PTX does not.

void __cudaRegisterFunction(void** library, const char* function, char* /*unused*/,
                            const char* name) {
  add_symbol(library, function, name, true);
}

void __cudaRegisterVar(void** library, char* variable, char* /*unused*/, const char* name) {
  add_symbol(library, variable, name, false);
}

void __cudaRegisterManagedVar(void** library) { library_of(library)->has_managed_variables = true; }

/// The host calls this before it first touches a managed variable.
char __cudaInitModule(void** /*library*/) {
  on_host([](Call& /*call*/) { refuse_managed_variables(); });
  return 0;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                       void* stream) {
  if (configurations.empty()) return this_thread().last_error = cudaErrorMissingConfiguration;
  const Configuration top = configurations.back();
  configurations.pop_back();
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *static_cast<cudaStream_t*>(stream) = top.stream;
  return cudaSuccess;
}

/// A kernel's handle is the address by which the host names it, so either serves for the other.
cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
  *kernel = function;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace lockstep::sim
