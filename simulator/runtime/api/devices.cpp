// Choosing a GPU, waiting for one, and peer access.

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// The limits are only kept for the program to read back. The machine has its own.
std::size_t& limit_of(const Call& call, cudaLimit limit) {
  static const std::map<cudaLimit, std::size_t> defaults{{cudaLimitStackSize, 1 << 10},
                                                         {cudaLimitPrintfFifoSize, 1 << 20},
                                                         {cudaLimitMallocHeapSize, 8 << 20},
                                                         {cudaLimitMaxL2FetchGranularity, 64},
                                                         {cudaLimitPersistingL2CacheSize, 0}};
  require(defaults.contains(limit), cudaErrorUnsupportedLimit);
  return call.device().limits.try_emplace(limit, defaults.at(limit)).first->second;
}

void set_peer_access(const Call& call, int peer, bool allowed) {
  call.device(peer);
  require(peer != call.thread.gpu, cudaErrorInvalidDevice);
  require(std::exchange(call.device().reaches[static_cast<std::size_t>(peer)], allowed) != allowed,
          allowed ? cudaErrorPeerAccessAlreadyEnabled : cudaErrorPeerAccessNotEnabled);
  call.tell(AllowPeer{call.thread.gpu, peer, allowed});
}

void synchronise_device(Call& call) {
  check_no_stream_captures(call, call.thread.gpu);
  wait_for(call, unfinished_work(call, call.thread.gpu));
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  return on_host([&](Call& call) { out(count) = call.process.gpus; });
}

cudaError_t cudaGetDevice(int* gpu) {
  return on_host([&](Call& call) { out(gpu) = call.thread.gpu; });
}

cudaError_t cudaSetDevice(int gpu) {
  return on_host([&](Call& call) {
    call.device(gpu);
    call.thread.gpu = gpu;
  });
}

cudaError_t cudaInitDevice(int gpu, unsigned /*device_flags*/, unsigned /*flags*/) {
  return on_machine([&](Call& call) { call.device(gpu); });
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  return on_host([&](Call& call) {
    require((flags & ~unsigned{cudaDeviceMask}) == 0);
    constexpr unsigned synchronous_copies = 0x80;
    if ((flags & synchronous_copies) != 0) Call::refuse("cudaDeviceSyncMemops");
    call.device().flags = flags;
  });
}

cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return on_host([&](Call& call) { out(flags) = call.device().flags | cudaDeviceMapHost; });
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, std::size_t value) {
  return on_host([&](Call& call) { limit_of(call, limit) = value; });
}

cudaError_t cudaDeviceGetLimit(std::size_t* value, cudaLimit limit) {
  return on_host([&](Call& call) { out(value) = limit_of(call, limit); });
}

cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache /*hint*/) { return cudaSuccess; }

cudaError_t cudaDeviceSynchronize() { return on_machine(synchronise_device); }

/// Streams and events stay valid, though in CUDA they do not.
cudaError_t cudaDeviceReset() {
  return on_machine([](Call& call) {
    synchronise_device(call);
    const int gpu = call.thread.gpu;
    for (const auto& [start, region] : std::map(call.process.regions)) {
      if (region.gpu == gpu && region.kind != Region::Kind::variable) release(call, region);
    }
    for (auto& [address, symbol] : call.process.symbols) {
      symbol.kernels[static_cast<std::size_t>(gpu)].reset();
      symbol.library->modules[static_cast<std::size_t>(gpu)].reset();
    }
    for (int peer = 0; peer < call.process.gpus; ++peer) {
      if (call.device().reaches[static_cast<std::size_t>(peer)]) set_peer_access(call, peer, false);
    }
  });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int gpu, int peer) {
  return on_host([&](Call& call) { out(can) = &call.device(gpu) != &call.device(peer) ? 1 : 0; });
}

cudaError_t cudaDeviceGetP2PAttribute(int* value, cudaDeviceP2PAttr attribute, int from, int to) {
  return on_host([&](Call& call) {
    require(&call.device(from) != &call.device(to), cudaErrorInvalidDevice);
    out(value) = attribute == cudaDevP2PAttrAccessSupported ||
                 attribute == cudaDevP2PAttrNativeAtomicSupported;
  });
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  return on_machine([&](Call& call) {
    require(flags == 0);
    set_peer_access(call, peer, true);
  });
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  return on_machine([&](Call& call) { set_peer_access(call, peer, false); });
}

}  // extern "C"
}  // namespace lockstep::sim
