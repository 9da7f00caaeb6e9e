#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <functional>
#include <map>
#include <thread>

#include "simulator/server/messages.hpp"

// The things that CUDA's API hands out.
namespace lockstep::sim {

/// Thrown inside the runtime, and returned by the call.
struct CudaError {
  cudaError_t code;
};

inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!condition) throw CudaError{otherwise};
}

/// Returns where the caller wants a result.
template <class Value>
Value& out(Value* place) {
  require(place != nullptr);
  return *place;
}

/// Gives each object a handle that is never used again, so a stale handle is always an error.
template <class Handle, class Object, cudaError_t stale>
class Handles {
 public:
  Handle add(std::shared_ptr<Object> object) {
    const auto handle = reinterpret_cast<Handle>(last_ += alignof(std::max_align_t));
    objects_[handle] = std::move(object);
    return handle;
  }
  std::shared_ptr<Object> at(Handle handle) const {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), stale);
    return found->second;
  }
  std::shared_ptr<Object> remove(Handle handle) {
    std::shared_ptr<Object> object = at(handle);
    objects_.erase(handle);
    return object;
  }

 private:
  std::map<Handle, std::shared_ptr<Object>> objects_;
  std::uintptr_t last_ = 0x1000;
};

// Code. As in CUDA, each GPU loads its own copy when it first needs it.

struct Library {
  const void* wrapper = nullptr;  ///< What nvcc's start-up code has registered.
  bool has_managed_variables = false;
  std::array<std::optional<ModuleId>, max_gpus> modules{};
};

struct KernelOnGpu {
  LoadedKernel loaded{};
  std::size_t max_dynamic_shared_bytes = 0;
  int shared_carveout = cudaSharedmemCarveoutDefault;
  bool allows_large_clusters = false;
  std::array<std::uint32_t, 3> cluster{};  ///< What cudaFuncSetAttribute has asked for, or zeros.
};

/// A kernel or a variable, which the host names by an address of its own.
struct Symbol {
  Library* library = nullptr;
  std::string name{};
  bool is_kernel = false;
  std::array<std::optional<KernelOnGpu>, max_gpus> kernels{};
};

// Memory.

struct Region {
  enum class Kind : std::uint8_t { device, pooled, opened, variable, pinned, registered, managed };

  Kind kind = Kind::device;
  Address start = 0;
  std::size_t bytes = 0;
  int gpu = 0;         ///< For host memory, the GPU that was current when it was made.
  unsigned flags = 0;  ///< Those of cudaHostAlloc.

  bool is_on_host() const { return kind >= Kind::pinned; }
};

// Work, as the caller stated it. A graph keeps it in this form, and reads the host's memory anew
// for each launch.

struct KernelCall {
  const void* function = nullptr;
  int gpu = 0;
  Launch launch{};
  std::vector<KernelInfo::Parameter> layout{};
};

struct Rows {
  Address start = 0;
  std::size_t pitch = 0;

  Address operator[](std::size_t row) const { return start + row * pitch; }
};

struct Transfer {
  Rows to{};
  Rows from{};
  std::size_t width = 0;
  std::size_t height = 1;
};

struct Setting {
  Rows to{};
  std::size_t width = 0;
  std::size_t height = 1;
  std::byte value{};
};

struct HostCall {
  std::function<void()> function{};
};

using Operation = std::variant<Marker, KernelCall, Transfer, Setting, HostCall>;

// Graphs.

/// Memory that a capture has allocated and freed. It lasts until its last graph has gone.
using GraphMemory = std::vector<std::shared_ptr<const Address>>;

struct Node {
  Operation operation{};
  std::vector<std::size_t> after{};  ///< Earlier nodes of the same graph.
};

struct Graph {
  std::vector<Node> nodes{};
  GraphMemory memory{};
  std::vector<cudaGraphNode_t> node_handles{};
};

struct NodeHandle {
  std::weak_ptr<Graph> graph{};
  std::size_t index = 0;
  std::vector<void*> arguments{};  ///< What cudaGraphKernelNodeGetParams has last handed out.
};

struct Stream;

struct GraphExec {
  std::weak_ptr<Graph> source{};
  std::vector<Node> nodes{};
  GraphMemory memory{};
  unsigned long long flags = 0;
  std::vector<Ticket> last_launch{};
  std::vector<Stream*> branches{};  ///< The streams that run its nodes side by side.
};

struct Capture {
  unsigned long long id = 0;
  cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  std::thread::id thread{};
  Stream* origin = nullptr;
  std::shared_ptr<Graph> graph{};
  cudaGraph_t handle = nullptr;
  std::vector<Address> allocated{};
  bool is_invalid = false;
};

// Streams and events.

struct Stream {
  enum class Kind : std::uint8_t { legacy, blocking, non_blocking };

  StreamId id = 0;
  int gpu = 0;
  Kind kind = Kind::non_blocking;
  int priority = 0;
  unsigned long long serial = 0;  ///< Unlike its id, this is new each time that it is used again.
  bool is_retired = false;        ///< It may be used again once the host knows that it is idle.
  std::uint32_t queued = 0;       ///< The number of its last ticket.
  std::uint32_t finished = 0;     ///< The last ticket that the host knows to have finished.
  std::uint32_t polled = 0;       ///< The last ticket about which the host has asked.

  std::shared_ptr<Capture> capture{};
  std::vector<std::size_t> captured_tail{};  ///< The nodes that its next one will follow.
  std::vector<cudaGraphNode_t> tail_handles{};

  Ticket last() const { return {id, queued}; }
  bool is_busy() const { return finished < queued; }
};

struct Event {
  EventId id = 0;
  int gpu = 0;
  unsigned flags = 0;
  bool is_opened = false;  ///< Another process has made it.
  std::optional<Ticket> ticket{};

  bool is_captured = false;  ///< It was last recorded in a capture, after these nodes.
  std::weak_ptr<Capture> capture{};
  std::vector<std::size_t> nodes{};

  bool is_timed() const { return (flags & cudaEventDisableTiming) == 0; }
  bool is_shared() const { return (flags & cudaEventInterprocess) != 0; }
};

}  // namespace lockstep::sim
