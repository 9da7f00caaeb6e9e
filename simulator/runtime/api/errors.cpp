// Errors, and what there is to say of the runtime itself.

#include <dlfcn.h>

#include "simulator/runtime/call.hpp"

namespace lockstep::sim {
extern "C" {

cudaError_t cudaPeekAtLastError() {
  const Call call(__func__);
  const cudaError_t sticky = call.process.sticky_error;
  return sticky != cudaSuccess ? sticky : call.thread.last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  this_thread().last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) {
#define LOCKSTEP_ERROR(name) \
  if (error == (name)) return #name;
#include "runtime_errors.inc"
#undef LOCKSTEP_ERROR
  return "unrecognized error code";
}

/// Errors that this runtime never gives have only their names.
const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorCudartUnloading: return "the runtime is shutting down";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection: return "invalid direction of a copy";
    case cudaErrorMissingConfiguration: return "a kernel was called with no configuration";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorDeviceUninitialized: return "invalid device context";
    case cudaErrorUnsupportedLimit: return "no such limit";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorIllegalState: return "the operation is not possible in the present state";
    case cudaErrorNotReady: return "device not ready";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorLaunchTimeout: return "the simulated GPUs are deadlocked";
    case cudaErrorPeerAccessAlreadyEnabled: return "peer access is already enabled";
    case cudaErrorPeerAccessNotEnabled: return "peer access has not been enabled";
    case cudaErrorHostMemoryAlreadyRegistered: return "some of that memory is already pinned";
    case cudaErrorHostMemoryNotRegistered: return "that memory is not registered";
    case cudaErrorMisalignedAddress: return "misaligned address";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    case cudaErrorCooperativeLaunchTooLarge: return "too many blocks in cooperative launch";
    case cudaErrorNotPermitted: return "operation not permitted";
    case cudaErrorNotSupported: return "operation not supported";
    case cudaErrorStreamCaptureUnsupported: return "operation not permitted during a capture";
    case cudaErrorStreamCaptureInvalidated: return "an earlier error has spoilt the capture";
    case cudaErrorStreamCaptureMerge: return "the operation would merge two captures";
    case cudaErrorStreamCaptureUnmatched: return "the capture did not begin on this stream";
    case cudaErrorStreamCaptureUnjoined: return "the capture has work that was not joined";
    case cudaErrorStreamCaptureIsolation: return "a capture cannot wait for work outside it";
    case cudaErrorStreamCaptureImplicit: return "the legacy stream would wait for a capture";
    case cudaErrorCapturedEvent: return "the event was last recorded in a capture";
    case cudaErrorStreamCaptureWrongThread: return "another thread began the capture";
    case cudaErrorGraphExecUpdateFailure: return "the graph differs too much for an update";
    case cudaErrorInvalidClusterSize: return "invalid cluster size";
    default: return cudaGetErrorName(error);
  }
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return on_host([&](Call& /*call*/) { out(version) = CUDART_VERSION; });
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

// There is no profiler, so these do what they do without one.
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  if (name == nullptr || function == nullptr)
    return this_thread().last_error = cudaErrorInvalidValue;
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  // Of the functions that are modelled, only these have had a new form since CUDA 12.
  const std::string wanted = name;
  const bool is_first_form =
      version < 13000 && (wanted == "cuCtxGetDevice" || wanted == "cuCtxSynchronize");
  *function = is_first_form ? nullptr : ::dlsym(driver, (wanted + "_v2").c_str());
  if (*function == nullptr) *function = ::dlsym(driver, name);
  if (status != nullptr)
    *status =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long flags,
                                    cudaDriverEntryPointQueryResult* status) {
  return cudaGetDriverEntryPointByVersion(name, function, CUDART_VERSION, flags, status);
}

}  // extern "C"
}  // namespace lockstep::sim
