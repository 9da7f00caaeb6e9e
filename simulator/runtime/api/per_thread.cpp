// With nvcc's --default-stream per-thread, a program calls these in place of the plain functions.
// They differ only in what the null stream means.

#include <tuple>

#include <boost/preprocessor/repetition/enum.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>

#include "simulator/runtime/state.hpp"

namespace lockstep::sim {
namespace {

template <class... Parameters>
std::tuple<Parameters...> parameters_of(cudaError_t (*function)(Parameters...));

template <class... Arguments>
cudaError_t with_own_default_stream(cudaError_t (*function)(Arguments...), Arguments... arguments) {
  this_thread().has_own_default_stream = true;
  const cudaError_t error = function(arguments...);
  this_thread().has_own_default_stream = false;
  return error;
}

}  // namespace

#define LOCKSTEP_PARAMETER(unused, n, function) \
  std::tuple_element_t<n, decltype(parameters_of(function))> argument##n
#define LOCKSTEP_JOINED(name, suffix) name##suffix
#define LOCKSTEP_PER_THREAD(function, suffix, count)                                        \
  cudaError_t LOCKSTEP_JOINED(function,                                                     \
                              suffix)(BOOST_PP_ENUM(count, LOCKSTEP_PARAMETER, function)) { \
    return with_own_default_stream(function, BOOST_PP_ENUM_PARAMS(count, argument));        \
  }

extern "C" {

// Some of the toolkits that we support lack these.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the name is CUDA's.
cudaError_t __cudaLaunchKernel(const void*, dim3, dim3, void**, std::size_t, cudaStream_t);
#if CUDART_VERSION < 12080
cudaError_t cudaStreamGetDevice(cudaStream_t, int*);
#endif
#if CUDART_VERSION < 12050
cudaError_t cudaGetDriverEntryPointByVersion(const char*, void**, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult*);
#endif

LOCKSTEP_PER_THREAD(cudaMemcpy, _ptds, 4)
LOCKSTEP_PER_THREAD(cudaMemcpy2D, _ptds, 7)
LOCKSTEP_PER_THREAD(cudaMemcpyFromSymbol, _ptds, 5)
LOCKSTEP_PER_THREAD(cudaMemcpyToSymbol, _ptds, 5)
LOCKSTEP_PER_THREAD(cudaMemset, _ptds, 3)
LOCKSTEP_PER_THREAD(cudaMemset2D, _ptds, 5)
LOCKSTEP_PER_THREAD(__cudaLaunchKernel, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaEventRecord, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaEventRecordWithFlags, _ptsz, 3)
LOCKSTEP_PER_THREAD(cudaFreeAsync, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaGetDriverEntryPoint, _ptsz, 4)
LOCKSTEP_PER_THREAD(cudaGetDriverEntryPointByVersion, _ptsz, 5)
LOCKSTEP_PER_THREAD(cudaGraphInstantiateWithParams, _ptsz, 3)
LOCKSTEP_PER_THREAD(cudaGraphLaunch, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaGraphUpload, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaLaunchCooperativeKernel, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaLaunchHostFunc, _ptsz, 3)
LOCKSTEP_PER_THREAD(cudaLaunchKernel, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaLaunchKernelExC, _ptsz, 3)
LOCKSTEP_PER_THREAD(cudaMallocAsync, _ptsz, 3)
LOCKSTEP_PER_THREAD(cudaMallocFromPoolAsync, _ptsz, 4)
LOCKSTEP_PER_THREAD(cudaMemcpy2DAsync, _ptsz, 8)
LOCKSTEP_PER_THREAD(cudaMemcpyAsync, _ptsz, 5)
LOCKSTEP_PER_THREAD(cudaMemcpyFromSymbolAsync, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaMemcpyToSymbolAsync, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaMemset2DAsync, _ptsz, 6)
LOCKSTEP_PER_THREAD(cudaMemsetAsync, _ptsz, 4)
LOCKSTEP_PER_THREAD(cudaStreamAddCallback, _ptsz, 4)
LOCKSTEP_PER_THREAD(cudaStreamBeginCapture, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamEndCapture, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamGetDevice, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamGetFlags, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamGetId, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamGetPriority, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamIsCapturing, _ptsz, 2)
LOCKSTEP_PER_THREAD(cudaStreamQuery, _ptsz, 1)
LOCKSTEP_PER_THREAD(cudaStreamSynchronize, _ptsz, 1)
LOCKSTEP_PER_THREAD(cudaStreamWaitEvent, _ptsz, 3)
#if CUDART_VERSION >= 13000
LOCKSTEP_PER_THREAD(cudaMemPrefetchAsync, _ptsz, 5)
LOCKSTEP_PER_THREAD(cudaStreamGetCaptureInfo, _ptsz, 7)
#else
LOCKSTEP_PER_THREAD(cudaMemPrefetchAsync, _ptsz, 4)
LOCKSTEP_PER_THREAD(cudaStreamGetCaptureInfo, _ptsz, 6)
#endif

}  // extern "C"
}  // namespace lockstep::sim
