#pragma once

#include <deque>
#include <set>

#include "simulator/runtime/control.hpp"
#include "simulator/runtime/link.hpp"
#include "simulator/runtime/objects.hpp"
#include "simulator/runtime/pinned_pages.hpp"

namespace lockstep::sim {

struct Device {
  Stream* legacy_stream = nullptr;
  unsigned flags = 0;
  std::array<bool, max_gpus> reaches{};
  std::map<cudaLimit, std::size_t> limits{};
};

struct OpenedMemory {
  HostId owner = 0;
  Address theirs = 0;
  int times = 0;
};

/// All that the runtime knows in one process. CUDA's API has no argument that could carry it.
struct Process {
  std::mutex mutex;  ///< Guards the rest. A thread lets go of it while it is blocked.

  Membership membership;
  int gpus = max_gpus;
  Link* link = nullptr;  ///< It is made by `join`, or by the first call that needs a machine.
  int connected_as = 0;  ///< The id of the process that made the link.
  std::thread own_server;
  std::optional<PinnedPages> pinned_pages;
  cudaError_t sticky_error = cudaSuccess;
  std::set<std::string> printed_messages;

  std::array<Device, max_gpus> devices;
  std::multimap<const void*, Symbol> symbols;
  std::map<Address, Region> regions;
  std::map<Address, OpenedMemory> opened;
  GraphMemory graph_memory;

  std::deque<Stream> streams;  ///< In the order of their ids. None is ever removed.
  std::vector<std::shared_ptr<Capture>> captures;
  unsigned long long streams_made = 0;
  unsigned long long captures_begun = 0;
  EventId events_made = 0;
  Handles<cudaStream_t, Stream, cudaErrorInvalidResourceHandle> stream_handles;
  Handles<cudaEvent_t, Event, cudaErrorInvalidResourceHandle> events;
  Handles<cudaGraph_t, Graph, cudaErrorInvalidValue> graphs;
  Handles<cudaGraphNode_t, NodeHandle, cudaErrorInvalidValue> nodes;
  Handles<cudaGraphExec_t, GraphExec, cudaErrorInvalidValue> graph_execs;
};

struct Thread {
  int gpu = 0;
  cudaError_t last_error = cudaSuccess;
  /// The last function that failed, and its error. `cudaGetLastError` leaves this as it is.
  std::pair<const char*, cudaError_t> failed_call{};
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  /// The thread is in a function whose name ends in _ptsz or _ptds.
  bool has_own_default_stream = false;
  std::array<Stream*, max_gpus> own_streams{};
};

Process& this_process();
Thread& this_thread();

}  // namespace lockstep::sim
