// The part of CUDA's driver API that programs mix with the runtime's. Each GPU has only its primary
// context. The two APIs give their errors the same numbers.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "simulator/runtime/for_driver.hpp"

namespace {

using lockstep::sim::find_range;
using lockstep::sim::refuse_function;

/// Makes a call of the runtime. The driver's errors are never the runtime's last error.
template <class Function, class... Arguments>
CUresult through(Function function, Arguments... arguments) {
  const bool had_error = cudaPeekAtLastError() != cudaSuccess;
  const auto result = static_cast<CUresult>(function(arguments...));
  if (!had_error) cudaGetLastError();
  return result;
}

template <class Value>
CUresult give(void* place, Value value) {
  if (place == nullptr) return CUDA_ERROR_INVALID_VALUE;
  std::memcpy(place, &value, sizeof(Value));
  return CUDA_SUCCESS;
}

constexpr std::uintptr_t context_spacing = 0x100;

CUcontext context_of(int gpu) {
  return reinterpret_cast<CUcontext>(static_cast<std::uintptr_t>(gpu + 1) * context_spacing);
}

bool is_gpu(int gpu) {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess && gpu >= 0 && gpu < count;
}

int current_gpu() {
  int gpu = 0;
  cudaGetDevice(&gpu);
  return gpu;
}

/// Returns -1 if it is not a context.
int gpu_of(CUcontext context) {
  const auto gpu =
      static_cast<int>(reinterpret_cast<std::uintptr_t>(context) / context_spacing) - 1;
  return is_gpu(gpu) && context == context_of(gpu) ? gpu : -1;
}

thread_local std::vector<int> pushed_gpus;

struct Pointer {
  cudaPointerAttributes attributes{};
  void* start = nullptr;
  std::size_t bytes = 0;
};

CUresult look_up(CUdeviceptr address, Pointer& found) {
  const auto* pointer = reinterpret_cast<const void*>(address);
  const CUresult result = through(find_range, pointer, &found.start, &found.bytes);
  return result != CUDA_SUCCESS ? result
                                : through(cudaPointerGetAttributes, &found.attributes, pointer);
}

CUresult give_attribute(void* place, CUpointer_attribute which, const Pointer& pointer) {
  const cudaPointerAttributes& known = pointer.attributes;
  const bool is_known = pointer.start != nullptr;
  const unsigned type =
      known.type == cudaMemoryTypeHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return give(place, is_known ? context_of(known.device) : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return give(place, is_known ? type : 0U);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(place, is_known ? known.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return give(place, known.devicePointer);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return give(place, known.hostPointer);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return give<unsigned>(place, known.type == cudaMemoryTypeManaged);
    case CU_POINTER_ATTRIBUTE_MAPPED: return give(place, is_known);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return give(place, pointer.bytes);
    // An address is never used twice, so it serves as an id.
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return give(place, pointer.start);
    default:
      return through(refuse_function, ("pointer attribute " + std::to_string(which)).c_str());
  }
}

}  // namespace

extern "C" {

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
CUresult cuDriverGetVersion(int* version) { return give(version, CUDA_VERSION); }

CUresult cuGetErrorName(CUresult error, const char** name) {
#define LOCKSTEP_ERROR(known) \
  if (error == (known)) return give<const char*>(name, #known);
#include "driver_errors.inc"
#undef LOCKSTEP_ERROR
  give<const char*>(name, nullptr);
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  const CUresult result = cuGetErrorName(error, text);
  const auto same = static_cast<cudaError_t>(error);
  if (result == CUDA_SUCCESS && std::strcmp(cudaGetErrorString(same), cudaGetErrorName(same)) != 0)
    *text = cudaGetErrorString(same);
  return result;
}

CUresult cuDeviceGetCount(int* count) { return through(cudaGetDeviceCount, count); }

CUresult cuDeviceGet(CUdevice* device, int gpu) {
  return is_gpu(gpu) ? give(device, gpu) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice gpu) {
  return through(cudaDeviceGetAttribute, value, static_cast<cudaDeviceAttr>(attribute), gpu);
}

CUresult cuDeviceGetName(char* name, int length, CUdevice gpu) {
  if (name == nullptr || length <= 0) return CUDA_ERROR_INVALID_VALUE;
  cudaDeviceProp properties{};
  const CUresult result = through(cudaGetDeviceProperties, &properties, gpu);
  std::snprintf(name, static_cast<std::size_t>(length), "%s", properties.name);
  return result;
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice gpu) {
  cudaDeviceProp properties{};
  const CUresult result = through(cudaGetDeviceProperties, &properties, gpu);
  return result != CUDA_SUCCESS ? result : give(bytes, properties.totalGlobalMem);
}

CUresult cuDeviceGetPCIBusId(char* text, int length, CUdevice gpu) {
  return through(cudaDeviceGetPCIBusId, text, length, gpu);
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice gpu, CUdevice peer) {
  return through(cudaDeviceCanAccessPeer, can, gpu, peer);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice gpu) {
  return is_gpu(gpu) ? give(context, context_of(gpu)) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice gpu) {
  return is_gpu(gpu) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice gpu, unsigned* flags, int* active) {
  if (!is_gpu(gpu)) return CUDA_ERROR_INVALID_DEVICE;
  return give(flags, 0U) == CUDA_SUCCESS ? give(active, 1) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetCurrent(CUcontext* context) { return give(context, context_of(current_gpu())); }

CUresult cuCtxSetCurrent(CUcontext context) {
  const int gpu = context != nullptr ? gpu_of(context) : 0;
  return gpu >= 0 ? through(cudaSetDevice, gpu) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (gpu_of(context) < 0) return CUDA_ERROR_INVALID_CONTEXT;
  pushed_gpus.push_back(current_gpu());
  return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  if (pushed_gpus.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  give(context, context_of(current_gpu()));
  cudaSetDevice(pushed_gpus.back());
  pushed_gpus.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* gpu) { return give(gpu, current_gpu()); }

CUresult cuCtxGetDevice_v2(CUdevice* gpu, CUcontext context) {
  if (context == nullptr) return cuCtxGetDevice(gpu);
  return gpu_of(context) >= 0 ? give(gpu, gpu_of(context)) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize() { return through(cudaDeviceSynchronize); }

CUresult cuMemAlloc(CUdeviceptr* start, std::size_t bytes) {
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  return through(cudaMalloc, reinterpret_cast<void**>(start), bytes);
}

CUresult cuMemFree(CUdeviceptr start) { return through(cudaFree, reinterpret_cast<void*>(start)); }

CUresult cuMemGetAddressRange(CUdeviceptr* start, std::size_t* bytes, CUdeviceptr address) {
  Pointer pointer;
  const CUresult result = look_up(address, pointer);
  if (result != CUDA_SUCCESS)
    return result == CUDA_ERROR_INVALID_VALUE ? CUDA_ERROR_NOT_FOUND : result;
  give(start, reinterpret_cast<CUdeviceptr>(pointer.start));
  give(bytes, pointer.bytes);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* place, CUpointer_attribute which, CUdeviceptr address) {
  Pointer pointer;
  const CUresult result = look_up(address, pointer);
  return result != CUDA_SUCCESS ? result : give_attribute(place, which, pointer);
}

/// Unlike the function above, this answers for an unknown pointer too.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** places,
                                CUdeviceptr address) {
  if (which == nullptr || places == nullptr) return CUDA_ERROR_INVALID_VALUE;
  Pointer pointer;
  CUresult result = look_up(address, pointer);
  if (result == CUDA_ERROR_INVALID_VALUE) result = CUDA_SUCCESS;
  for (unsigned i = 0; i < count && result == CUDA_SUCCESS; ++i)
    result = give_attribute(places[i], which[i], pointer);
  return result;
}

}  // extern "C"
