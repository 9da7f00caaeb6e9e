// The stand-in's groups, at whose end the work goes onto the stream.

#include <algorithm>
#include <memory>
#include <utility>

#include "collectives/tests/nccl_stand_in/stand_in.hpp"

namespace stand_in {
namespace {

struct Group {
  ncclComm* comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<CollectiveCall> calls{};
  std::vector<Transfer> transfers{};
};
thread_local Group open_group;
thread_local int depth = 0;

/// Returns the buffers as they will lie in the communicator's pinned memory.
std::vector<Transfer> on_host(ncclComm& comm, std::vector<Transfer> buffers) {
  const auto padded = [](const Transfer& buffer) { return (buffer.bytes + 15) / 16 * 16; };
  std::size_t bytes = 0;
  for (const Transfer& buffer : buffers) bytes += padded(buffer);
  if (void* start = nullptr; bytes > comm.pinned.size()) {
    // Only this mode allows an allocation during a capture.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    // The old memory is not freed, because earlier calls may still need it.
    if (cudaMallocHost(&start, 2 * bytes) != cudaSuccess) std::abort();
    cudaThreadExchangeStreamCaptureMode(&mode);
    comm.pinned = {static_cast<char*>(start), 2 * bytes};
  }
  for (char* next = comm.pinned.data(); Transfer & buffer : buffers)
    buffer.data = std::exchange(next, next + padded(buffer));
  return buffers;
}

bool queue_copies(const std::vector<Transfer>& to, const std::vector<Transfer>& from, bool sends,
                  cudaStream_t stream) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].sends == sends && cudaMemcpyAsync(to[i].data, from[i].data, to[i].bytes,
                                                cudaMemcpyDefault, stream) != cudaSuccess) {
      return false;
    }
  }
  return true;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &status);
  return status != cudaStreamCaptureStatusNone;
}

struct Exchange {
  Step step;
  std::vector<Transfer> copies;
  bool in_graph;  ///< A graph may run it any number of times, so it is never freed.
};

void run_exchange(void* given) {
  auto* exchange = static_cast<Exchange*>(given);
  exchange->step(exchange->copies);
  if (!exchange->in_graph) delete exchange;
}

bool queue(const Group& group, const std::vector<Transfer>& buffers, const Step& step) {
  const std::vector<Transfer> copies = on_host(*group.comm, buffers);
  return queue_copies(copies, buffers, true, group.stream) &&
         cudaLaunchHostFunc(group.stream, run_exchange,
                            new Exchange{step, copies, is_capturing(group.stream)}) ==
             cudaSuccess &&
         queue_copies(buffers, copies, false, group.stream);
}

std::string registration_of(const ncclComm& comm, const Transfer& buffer) {
  for (const auto& [start, registered] : comm.registered) {
    const auto& [memory, symmetric] = registered;
    if (buffer.data >= memory.data() && buffer.data + buffer.bytes <= memory.data() + memory.size())
      return symmetric ? "symmetric" : "local";
  }
  return "unregistered";
}

/// Returns text such as "local+4", where the number is the buffer's distance from alignment.
std::string describe(const ncclComm& comm, const Transfer& buffer) {
  return registration_of(comm, buffer) + "+" +
         std::to_string(reinterpret_cast<std::uintptr_t>(buffer.data) % 256);
}

void note_call(const Group& group, const char* name, std::size_t calls, const Transfer& first,
               const Transfer& second) {
  note(*group.comm, std::string(name) + " x" + std::to_string(calls) + " " +
                        describe(*group.comm, first) + " " + describe(*group.comm, second) +
                        (is_capturing(group.stream) ? " captured" : ""));
}

ncclResult_t launch(const Group& group) {
  ncclComm* comm = group.comm;
  if (!std::ranges::all_of(group.calls, &CollectiveCall::has_algorithm))
    return reject(ncclInvalidUsage, "no algorithm is available");
  if (const ncclResult_t result = connect_lazily(*comm, group.transfers); result != ncclSuccess)
    return result;
  bool queued = true;
  std::set<const char*> outputs;
  for (const CollectiveCall& call : group.calls) {
    note_call(group, call.name, group.calls.size(), call.input, call.output);
    queued = queued && queue(group, {call.input, call.output}, call.step);
    // The calls of a group run at the same time, and may keep partial results in their outputs.
    if (call.output.bytes > 0 && !outputs.insert(call.output.data).second)
      cudaMemsetAsync(call.output.data, 0x77, call.output.bytes, group.stream);
  }
  if (!group.transfers.empty()) {
    note_call(group, "transfer", group.transfers.size(), group.transfers.front(),
              group.transfers.back());
    queued = queued && queue(group, group.transfers,
                             [=](const std::vector<Transfer>& copies) { complete(*comm, copies); });
  }
  return queued ? ncclSuccess : ncclUnhandledCudaError;
}

template <class Item>
ncclResult_t add(ncclComm* comm, cudaStream_t stream, std::vector<Item>& list, Item item) {
  if (!is_usable(comm)) return ncclInvalidArgument;
  ncclGroupStart();
  open_group.comm = comm;
  open_group.stream = stream;
  list.push_back(std::move(item));
  return ncclGroupEnd();
}

}  // namespace

ncclResult_t add_to_group(ncclComm* comm, cudaStream_t stream, CollectiveCall call) {
  return add(comm, stream, open_group.calls, std::move(call));
}

ncclResult_t add_to_group(ncclComm* comm, cudaStream_t stream, const Transfer& transfer) {
  if (comm != nullptr && (transfer.peer < 0 || transfer.peer >= comm->world))
    return reject(ncclInvalidArgument, "invalid peer " + std::to_string(transfer.peer));
  return add(comm, stream, open_group.transfers, transfer);
}

}  // namespace stand_in

ncclResult_t ncclGroupStart() {
  ++stand_in::depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  using namespace stand_in;
  if (depth == 0) return ncclInvalidUsage;
  if (--depth > 0 || open_group.comm == nullptr) return ncclSuccess;
  const Group group = std::exchange(open_group, {});
  return defer(group.comm, [group] { return launch(group); });
}
