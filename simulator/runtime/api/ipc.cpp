// Sharing memory and events between processes.

#include <cstring>

#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// What a handle holds. It is the same in every run, since programs sort and hash handles.
struct Shared {
  enum class Tag : std::uint32_t { none, memory = 0x4D45'4D53, event = 0x5456'4553 };

  Tag tag;
  HostId owner;
  std::uint64_t which;
};

template <class Handle>
Handle handle_for(const Shared& shared) {
  Handle handle{};
  std::memcpy(handle.reserved, &shared, sizeof shared);
  return handle;
}

Shared shared_in(const Call& call, const auto& handle, Shared::Tag tag) {
  Shared shared{};
  std::memcpy(&shared, handle.reserved, sizeof shared);
  require(shared.tag == tag && shared.owner >= 0 && shared.owner < call.process.membership.world);
  require(shared.owner != call.host(), cudaErrorDeviceUninitialized);
  return shared;
}

}  // namespace

extern "C" {

/// As in CUDA, the handle stands for the whole allocation, wherever in it the pointer is.
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t* handle, void* pointer) {
  return on_machine([&](Call& call) {
    const std::optional<Region> region = region_at(call, address_of(pointer));
    require(region && region->kind == Region::Kind::device);
    out(handle) = handle_for<cudaIpcMemHandle_t>({Shared::Tag::memory, call.host(), region->start});
  });
}

cudaError_t cudaIpcOpenMemHandle(void** start, cudaIpcMemHandle_t handle, unsigned flags) {
  return on_machine([&](Call& call) {
    require(start != nullptr && flags <= cudaIpcMemLazyEnablePeerAccess);
    const Shared shared = shared_in(call, handle, Shared::Tag::memory);
    for (auto& [ours, opened] : call.process.opened) {
      if (opened.owner != shared.owner || opened.theirs != shared.which) continue;
      ++opened.times;
      *start = pointer_to(ours);
      return;
    }
    const Range range = call.ask(OpenMemory{shared.owner, shared.which});
    require(range.start != 0, cudaErrorInvalidResourceHandle);
    call.process.regions[range.start] = {Region::Kind::opened, range.start, range.bytes, range.gpu};
    call.process.opened[range.start] = {shared.owner, shared.which, 1};
    *start = pointer_to(range.start);
  });
}

cudaError_t cudaIpcCloseMemHandle(void* start) {
  return on_machine([&](Call& call) {
    const auto opened = call.process.opened.find(address_of(start));
    require(opened != call.process.opened.end());
    if (--opened->second.times > 0) return;
    const Region region = call.process.regions.at(opened->first);
    wait_for(call, unfinished_work(call, call.thread.gpu));
    release(call, region);
  });
}

cudaError_t cudaIpcGetEventHandle(cudaIpcEventHandle_t* handle, cudaEvent_t event) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Event> own = call.process.events.at(event);
    require(own->is_shared() && !own->is_opened, cudaErrorInvalidResourceHandle);
    out(handle) = handle_for<cudaIpcEventHandle_t>(
        {Shared::Tag::event, call.host(), static_cast<std::uint64_t>(own->id)});
  });
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t* event, cudaIpcEventHandle_t handle) {
  return on_machine([&](Call& call) {
    const auto id = static_cast<EventId>(shared_in(call, handle, Shared::Tag::event).which);
    out(event) = call.process.events.add(std::make_shared<Event>(
        Event{id, call.thread.gpu, cudaEventInterprocess | cudaEventDisableTiming, true}));
  });
}

}  // extern "C"
}  // namespace lockstep::sim
