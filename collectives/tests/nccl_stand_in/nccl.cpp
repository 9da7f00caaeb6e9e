// A test double of NCCL, whose own kernels have no PTX and so cannot be simulated. It copies
// buffers to the host, and exchanges them over Unix sockets in a host function.
//
// Work starts at the end of the outermost group, and a send completes only when it has been
// received. A non-blocking communicator queues nothing until its state has been polled twice. A
// collective whose count equals the variable STAND_IN_FAILS_AT fails asynchronously.

#include <nccl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lockstep/detail/arithmetic.hpp>

struct ncclComm {
  int rank, world;
  bool blocking;
  /// For each peer, one socket for the data and one for acknowledgements.
  std::vector<std::array<int, 2>> sockets{};
  std::array<int, 2> far_ends{};  ///< The other ends of the rank's sockets to itself.
  std::atomic<ncclResult_t> state = ncclSuccess;
  int polls_left = 0;
  std::function<ncclResult_t()> deferred{};
  std::atomic<bool> aborted = false;
  std::span<char> pinned{};  ///< Where one call after another keeps its buffers on the host.
};

namespace {

using lockstep::DType;
using lockstep::Op;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

struct Transfer {
  bool sends;
  int peer;
  char* data;
  std::size_t bytes;
  std::size_t done = 0;
  bool confirmed = false;
};

/// Advances the transfers, in order for each peer. Returns whether all are complete.
bool progress(ncclComm& comm, std::vector<Transfer>& transfers) {
  std::map<std::pair<bool, int>, bool> held_up;
  bool over = true;
  for (Transfer& one : transfers) {
    bool& waits = held_up[{one.sends, one.peer}];
    const auto [data, acks] = one.peer == comm.rank && !one.sends
                                  ? comm.far_ends
                                  : comm.sockets[static_cast<std::size_t>(one.peer)];
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    for (ssize_t moved = 1; !waits && one.done < one.bytes && moved > 0;) {
      char* at = one.data + one.done;
      moved = one.sends ? ::send(data, at, one.bytes - one.done, flags)
                        : ::recv(data, at, one.bytes - one.done, flags);
      if (moved > 0) one.done += static_cast<std::size_t>(moved);
    }
    char ack = 0;
    if (!waits && one.done == one.bytes && !one.confirmed) {
      one.confirmed =
          (one.sends ? ::recv(acks, &ack, 1, flags) : ::send(acks, &ack, 1, flags)) == 1;
    }
    waits = waits || !one.confirmed;
    over = over && one.confirmed;
  }
  return over;
}

ncclResult_t defer(ncclComm* comm, std::function<ncclResult_t()> work) {
  if (comm->blocking) return comm->state = work();
  comm->deferred = std::move(work);
  comm->polls_left = 2;
  return comm->state = ncclInProgress;
}

bool is_usable(const ncclComm* comm) {
  return comm != nullptr && !comm->aborted && comm->state == ncclSuccess;
}

/// Is given the buffers' copies on the host, and is called until it returns true.
using Step = std::function<bool(std::vector<Transfer>&)>;

/// Returns the buffers as they will lie in the communicator's pinned memory.
std::vector<Transfer> on_host(ncclComm& comm, std::vector<Transfer> buffers) {
  const auto padded = [](const Transfer& buffer) { return (buffer.bytes + 15) / 16 * 16; };
  std::size_t bytes = 0;
  for (const Transfer& buffer : buffers) bytes += padded(buffer);
  if (void* start = nullptr; bytes > comm.pinned.size()) {
    // The old memory is not freed, because earlier calls may still need it.
    if (cudaMallocHost(&start, 2 * bytes) != cudaSuccess) std::abort();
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

struct Exchange {
  ncclComm* comm;
  Step step;
  std::vector<Transfer> copies;
};

void run_exchange(void* given) {
  const std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(given));
  while (!exchange->comm->aborted && !exchange->step(exchange->copies)) ::usleep(50);
}

ncclResult_t submit(ncclComm* comm, cudaStream_t stream, const std::vector<Transfer>& buffers,
                    const Step& step) {
  return defer(comm, [=] {
    const std::vector<Transfer> copies = on_host(*comm, buffers);
    const bool queued =
        queue_copies(copies, buffers, true, stream) &&
        cudaLaunchHostFunc(stream, run_exchange, new Exchange{comm, step, copies}) == cudaSuccess &&
        queue_copies(buffers, copies, false, stream);
    return queued ? ncclSuccess : ncclUnhandledCudaError;
  });
}

struct Group {
  int depth = 0;
  ncclComm* comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Transfer> transfers{};
};
thread_local Group group;

DType dtype_of(ncclDataType_t type) {
  constexpr std::array all{DType::i8,  DType::u8,   DType::i32,    DType::u32,
                           DType::i64, DType::u64,  DType::f16,    DType::f32,
                           DType::f64, DType::bf16, DType::f8e4m3, DType::f8e5m2};
  return all.at(type);
}

std::string last_error;

ncclResult_t transfer(bool sends, const void* data, size_t count, ncclDataType_t type, int peer,
                      ncclComm* comm, cudaStream_t stream) {
  if (!is_usable(comm)) return ncclInvalidArgument;
  if (peer < 0 || peer >= comm->world) {
    last_error = "invalid peer " + std::to_string(peer);
    return ncclInvalidArgument;
  }
  ncclGroupStart();
  group.comm = comm;
  group.stream = stream;
  group.transfers.push_back(
      {sends, peer, static_cast<char*>(const_cast<void*>(data)), count * size_of(dtype_of(type))});
  return ncclGroupEnd();
}

using Inputs = std::vector<std::string>;

/// Queues a collective that gathers every rank's input, from which `finish` makes the output.
ncclResult_t collective(const void* input, size_t bytes, void* output, size_t output_bytes,
                        size_t count, ncclComm* comm, cudaStream_t stream,
                        const std::function<void(const Inputs&, char*)>& finish) {
  if (!is_usable(comm)) return ncclInvalidArgument;
  if (count == 0) return ncclSuccess;
  const auto inputs = std::make_shared<Inputs>(comm->world, std::string(bytes, 0));
  const auto transfers = std::make_shared<std::vector<Transfer>>();
  const std::vector<Transfer> buffers{
      {true, 0, static_cast<char*>(const_cast<void*>(input)), bytes},
      {false, 0, static_cast<char*>(output), output_bytes}};
  const bool fails = setting("STAND_IN_FAILS_AT") == std::to_string(count);
  return submit(comm, stream, buffers, [=](const std::vector<Transfer>& copies) {
    for (int peer = static_cast<int>(transfers->size() / 2); peer < comm->world; ++peer) {
      transfers->push_back({true, peer, copies[0].data, bytes});
      transfers->push_back({false, peer, (*inputs)[static_cast<std::size_t>(peer)].data(), bytes});
    }
    if (fails) comm->state = ncclRemoteError;
    if (fails || !progress(*comm, *transfers)) return false;
    finish(*inputs, copies[1].data);
    return true;
  });
}

/// Reduces as NCCL's ring does: it rounds after each step, and scales an average's inputs first.
void reduce(const Inputs& inputs, size_t first, size_t count, ncclDataType_t type,
            ncclRedOp_t which, void* output) {
  using namespace lockstep;
  const Op op = std::array{Op::sum, Op::prod, Op::max, Op::min, Op::avg}.at(which);
  const int world = static_cast<int>(inputs.size());
  visit_type(dtype_of(type), [&]<class T>(T) {
    constexpr bool whole = std::is_integral_v<T>;
    const auto operand = [&](std::size_t rank, std::size_t i) {
      const T value = reinterpret_cast<const T*>(inputs[rank % inputs.size()].data())[first + i];
      if (whole || op != Op::avg) return value;
      const T share = narrow<T>(divided(Widened<T>{1}, world));
      return narrow<T>(combine<Op::prod>(widen(value), widen(share)));
    };
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t start = i * inputs.size() / count;
      T sum = operand(start, i);
      for (std::size_t k = 1; k < inputs.size(); ++k)
        sum = narrow<T>(combine(op, widen(sum), widen(operand(start + k, i))));
      static_cast<T*>(output)[i] =
          narrow<T>(divided(widen(sum), whole && op == Op::avg ? world : 1));
    }
  });
}

sockaddr_un address_of(const ncclUniqueId& id, int rank) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (std::string(id.internal) + "-" + std::to_string(rank)).copy(&address.sun_path[1], 100);
  return address;
}

ncclResult_t join(ncclComm& comm, const ncclUniqueId& id) {
  struct Handshake {
    int rank, lane, device;
    std::size_t host;
  } mine{comm.rank, 0, 0, std::hash<std::string>()(setting("NCCL_HOSTID"))};
  cudaGetDevice(&mine.device);
  comm.sockets.resize(static_cast<std::size_t>(comm.world));
  for (const std::size_t lane : {0U, 1U}) {
    std::array<int, 2> pair{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data());
    comm.sockets[static_cast<std::size_t>(comm.rank)][lane] = pair[0];
    comm.far_ends[lane] = pair[1];
  }
  const int listener = ::socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un own = address_of(id, comm.rank);
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      ::listen(listener, 2 * comm.world) != 0) {
    return ncclSystemError;
  }
  for (int i = 0; i < 2 * comm.rank; ++i) {
    const int socket = ::socket(AF_UNIX, SOCK_STREAM, 0);
    const sockaddr_un theirs = address_of(id, i / 2);
    while (::connect(socket, reinterpret_cast<const sockaddr*>(&theirs), sizeof theirs) != 0)
      ::usleep(500);
    mine.lane = i % 2;
    ::send(socket, &mine, sizeof mine, 0);
    comm.sockets[static_cast<std::size_t>(i / 2)][static_cast<std::size_t>(i % 2)] = socket;
  }
  bool duplicate = false;
  for (int i = 2 * (comm.rank + 1); i < 2 * comm.world; ++i) {
    const int socket = ::accept(listener, nullptr, nullptr);
    Handshake theirs{};
    ::recv(socket, &theirs, sizeof theirs, MSG_WAITALL);
    duplicate = duplicate || (theirs.device == mine.device && theirs.host == mine.host);
    comm.sockets[static_cast<std::size_t>(theirs.rank)][static_cast<std::size_t>(theirs.lane)] =
        socket;
  }
  ::close(listener);
  return duplicate || setting("NCCL_ALGO") == "Unknown" ? ncclInvalidUsage : ncclSuccess;
}

/// With NCCL_ALGO=Tree, NCCL has an algorithm only for all-reduce, and refuses the others.
ncclResult_t refuse(ncclComm* comm) {
  return defer(comm, [] { return ncclInvalidUsage; });
}
bool is_tree() { return setting("NCCL_ALGO") == "Tree"; }

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  *version = 990000;  // It has every feature, and cannot be taken for a real release.
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError    ? "remote error"
         : result == ncclInvalidUsage ? "invalid usage"
                                      : "error";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error.c_str(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  *id = {};
  ("stand-in-" + std::to_string(std::random_device()())).copy(id->internal, 64);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t* made, int world, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  ncclComm* comm = *made = new ncclComm{rank, world, config == nullptr || config->blocking != 0};
  return defer(comm, [=] { return join(*comm, id); });
}

ncclResult_t ncclCommInitRank(ncclComm_t* made, int world, ncclUniqueId id, int rank) {
  return ncclCommInitRankConfig(made, world, id, rank, nullptr);
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* state) {
  if (comm->aborted) std::abort();
  if (comm->state == ncclInProgress && --comm->polls_left == 0) comm->state = comm->deferred();
  *state = comm->state;
  return ncclSuccess;
}

// The communicator is not deleted, because steps on a stream may still refer to it.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->aborted = true;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group.depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group.depth == 0) return ncclInvalidUsage;
  if (--group.depth > 0 || group.transfers.empty()) return ncclSuccess;
  return submit(
      group.comm, group.stream, std::exchange(group.transfers, {}),
      [comm = group.comm](std::vector<Transfer>& copies) { return progress(*comm, copies); });
}

ncclResult_t ncclSend(const void* data, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return transfer(true, data, count, type, peer, comm, stream);
}

ncclResult_t ncclRecv(void* data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return transfer(false, data, count, type, peer, comm, stream);
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const std::size_t bytes = count * size_of(dtype_of(type));
  return collective(in, bytes, out, bytes, count, comm, stream,
                    [=](const Inputs& all, char* to) { reduce(all, 0, count, type, op, to); });
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  if (is_tree()) return refuse(comm);
  const std::size_t first = count * static_cast<std::size_t>(comm->rank);
  const std::size_t bytes = count * size_of(dtype_of(type));
  return collective(in, bytes * static_cast<std::size_t>(comm->world), out, bytes, count, comm,
                    stream,
                    [=](const Inputs& all, char* to) { reduce(all, first, count, type, op, to); });
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  if (is_tree()) return refuse(comm);
  const std::size_t bytes = count * size_of(dtype_of(type));
  const std::size_t all_bytes = bytes * static_cast<std::size_t>(comm->world);
  return collective(in, bytes, out, all_bytes, count, comm, stream,
                    [=](const Inputs& all, char* to) {
                      for (std::size_t rank = 0; rank < all.size(); ++rank)
                        all[rank].copy(to + rank * bytes, bytes);
                    });
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  if (is_tree()) return refuse(comm);
  const std::size_t bytes = count * size_of(dtype_of(type));
  return collective(in, bytes, out, bytes, count, comm, stream, [=](const Inputs& all, char* to) {
    all[static_cast<std::size_t>(root)].copy(to, bytes);
  });
}
