// The MPI functions that start a transfer.

#include "collectives/backends/mpi/holdings.hpp"
#include "collectives/backends/mpi/layer.hpp"

namespace lockstep::mpi {
namespace {

using Direction = Activity::Direction;
using StartSend = decltype(&PMPI_Isend);

bool passes_through(int peer) { return !layer().watching() || peer == MPI_PROC_NULL; }

/// MPI allows a standard send to wait for its receive, so in strict mode it always does.
StartSend standard_send() { return layer().strict() ? PMPI_Issend : PMPI_Isend; }

int start(StartSend send, const Envelope& e, MPI_Request* handle) {
  return send(e.buffer, e.count, e.type, e.peer, e.tag, e.comm, handle);
}

Request opened(const char* call, Direction direction, const Envelope& envelope) {
  layer().maybe_pause();
  Request request = layer().describe(call, direction, envelope);
  layer().open(request);
  return request;
}

int start_send(const char* call, StartSend send, const Envelope& envelope, MPI_Request* handle) {
  if (passes_through(envelope.peer)) return start(send, envelope, handle);
  const Activity::Inside inside(layer().activity(), call);
  Request request = opened(call, Direction::sending, envelope);
  const int code = start(send, envelope, handle);
  if (send == PMPI_Ibsend) request.buffer = {};  // Its handle may be shared with other sends.
  if (code == MPI_SUCCESS) layer().track(*handle, std::move(request));
  return code;
}

int blocking_send(const char* call, StartSend send, const Envelope& envelope) {
  const Activity::Inside inside(layer().activity(), call);
  Request request = opened(call, Direction::sending, envelope);
  MPI_Request handle = MPI_REQUEST_NULL;
  const int code = start(send, envelope, &handle);
  return code != MPI_SUCCESS ? code : layer().finish(handle, request, MPI_STATUS_IGNORE);
}

/// In strict mode or with delays, replaces MPI_ANY_SOURCE with a rank whose message has arrived.
int source_now(int source, int tag, MPI_Comm comm) {
  return source == MPI_ANY_SOURCE && layer().adversarial() ? layer().unlikely_source(tag, comm)
                                                           : source;
}

/// Waits for a matching message, and returns the rank to take it from.
int await_message(int source, int tag, MPI_Comm comm) {
  const int peer = source == MPI_ANY_SOURCE ? Activity::any_peer : source;
  int found = 0;
  while (PMPI_Iprobe(source, tag, comm, &found, MPI_STATUS_IGNORE) == MPI_SUCCESS && found == 0) {
    layer().activity().poll(Direction::receiving, peer, 0);
  }
  return source_now(source, tag, comm);
}

int blocking_receive(const char* call, Envelope e, MPI_Status* status) {
  void* buffer = const_cast<void*>(e.buffer);
  if (passes_through(e.peer)) {
    return PMPI_Recv(buffer, e.count, e.type, e.peer, e.tag, e.comm, status);
  }
  const Activity::Inside inside(layer().activity(), call);
  Request request = opened(call, Direction::receiving, e);
  if (e.peer == MPI_ANY_SOURCE) e.peer = await_message(e.peer, e.tag, e.comm);
  MPI_Request handle = MPI_REQUEST_NULL;
  const int code = PMPI_Irecv(buffer, e.count, e.type, e.peer, e.tag, e.comm, &handle);
  return code != MPI_SUCCESS ? code : layer().finish(handle, request, status);
}

int send_and_receive(const char* call, const Envelope& out, const Envelope& in,
                     MPI_Status* status) {
  MPI_Request handle = MPI_REQUEST_NULL;
  int code = start_send(call, standard_send(), out, &handle);
  if (code == MPI_SUCCESS) code = blocking_receive(call, in, status);
  const Activity::Inside inside(layer().activity(), call);
  MPI_Status sent{};
  MPI_Request tracked = handle;
  for (int done = 0; PMPI_Test(&handle, &done, &sent) == MPI_SUCCESS && done == 0;) {
    layer().poll(layer().tracked(tracked));
  }
  if (out.peer != MPI_PROC_NULL) layer().completed(tracked, sent);
  return code;
}

int remember_persistent(Direction direction, const Envelope& envelope, const MPI_Request* handle,
                        int code, const void* caller) {
  if (code == MPI_SUCCESS && envelope.peer != MPI_PROC_NULL) {
    layer().persistent.insert_or_assign(*handle, std::pair{direction, envelope});
    holdings().add(Resource::request, *handle, caller);
  }
  return code;
}

/// A matched probe takes the message, so it counts as the receive.
void count_match(MPI_Comm comm, const MPI_Status& status, MPI_Status* users) {
  Request request = layer().describe("MPI_Mprobe", Direction::receiving,
                                     {nullptr, 0, MPI_BYTE, status.MPI_SOURCE, 0, comm});
  layer().close(request, status);
  if (users != MPI_STATUS_IGNORE) *users = status;
}

}  // namespace
}  // namespace lockstep::mpi

using namespace lockstep;
using namespace lockstep::mpi;

// Defines a blocking send and its non-blocking form. A ready send is made as a standard one, which
// MPI allows.
#define LOCKSTEP_SEND(NAME, NONBLOCKING_NAME, START)                                           \
  int NAME(const void* buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {  \
    if (passes_through(dest)) return P##NAME(buf, count, type, dest, tag, comm);               \
    return blocking_send(#NAME, START, {buf, count, type, dest, tag, comm});                   \
  }                                                                                            \
  int NONBLOCKING_NAME(const void* buf, int count, MPI_Datatype type, int dest, int tag,       \
                       MPI_Comm comm, MPI_Request* request) {                                  \
    return start_send(#NONBLOCKING_NAME, START, {buf, count, type, dest, tag, comm}, request); \
  }

#define LOCKSTEP_SEND_INIT(NAME, INIT)                                                           \
  int NAME(const void* buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,      \
           MPI_Request* request) {                                                               \
    return remember_persistent(Direction::sending, {buf, count, type, dest, tag, comm}, request, \
                               (INIT)(buf, count, type, dest, tag, comm, request),               \
                               __builtin_return_address(0));                                     \
  }

extern "C" {

LOCKSTEP_SEND(MPI_Send, MPI_Isend, standard_send())
LOCKSTEP_SEND(MPI_Rsend, MPI_Irsend, standard_send())
LOCKSTEP_SEND(MPI_Ssend, MPI_Issend, PMPI_Issend)
LOCKSTEP_SEND(MPI_Bsend, MPI_Ibsend, PMPI_Ibsend)

LOCKSTEP_SEND_INIT(MPI_Send_init, layer().strict() ? PMPI_Ssend_init : PMPI_Send_init)
LOCKSTEP_SEND_INIT(MPI_Rsend_init, PMPI_Send_init)
LOCKSTEP_SEND_INIT(MPI_Ssend_init, PMPI_Ssend_init)
LOCKSTEP_SEND_INIT(MPI_Bsend_init, PMPI_Bsend_init)

int MPI_Recv(void* buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  return blocking_receive("MPI_Recv", {buf, count, type, source, tag, comm}, status);
}

int MPI_Irecv(void* buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  if (passes_through(source)) return PMPI_Irecv(buf, count, type, source, tag, comm, request);
  const Activity::Inside inside(layer().activity(), "MPI_Irecv");
  Request record = opened("MPI_Irecv", Direction::receiving, {buf, count, type, source, tag, comm});
  const int code = PMPI_Irecv(layer().redirect_to_shadow(record, buf), count, type,
                              source_now(source, tag, comm), tag, comm, request);
  if (code == MPI_SUCCESS) layer().track(*request, std::move(record));
  return code;
}

int MPI_Recv_init(void* buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                  MPI_Request* request) {
  return remember_persistent(Direction::receiving, {buf, count, type, source, tag, comm}, request,
                             PMPI_Recv_init(buf, count, type, source, tag, comm, request),
                             __builtin_return_address(0));
}

int MPI_Start(MPI_Request* request) {
  if (!layer().watching()) return PMPI_Start(request);
  const Activity::Inside inside(layer().activity(), "MPI_Start");
  const auto known = layer().persistent.extract(*request);
  if (known.empty()) {
    layer().mark_uncounted_traffic();
    return PMPI_Start(request);
  }
  const auto [direction, envelope] = known.mapped();
  Request record = opened("MPI_Start", direction, envelope);
  // A persistent receive's address is fixed, so it cannot be redirected to a shadow buffer.
  if (direction == Direction::receiving) record.buffer = {};
  const int code = PMPI_Start(request);  // Open MPI may replace the handle.
  holdings().replace(Resource::request, known.key(), *request);
  layer().persistent.emplace(*request, known.mapped());
  if (code == MPI_SUCCESS) layer().track(*request, std::move(record));
  return code;
}

int MPI_Startall(int count, MPI_Request requests[]) {
  int code = MPI_SUCCESS;
  for (int i = 0; i < count && code == MPI_SUCCESS; ++i) code = MPI_Start(&requests[i]);
  return code;
}

int MPI_Sendrecv(const void* sendbuf, int sendcount, MPI_Datatype sendtype, int dest, int sendtag,
                 void* recvbuf, int recvcount, MPI_Datatype recvtype, int source, int recvtag,
                 MPI_Comm comm, MPI_Status* status) {
  if (!layer().watching()) {
    return PMPI_Sendrecv(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount, recvtype,
                         source, recvtag, comm, status);
  }
  return send_and_receive("MPI_Sendrecv", {sendbuf, sendcount, sendtype, dest, sendtag, comm},
                          {recvbuf, recvcount, recvtype, source, recvtag, comm}, status);
}

int MPI_Sendrecv_replace(void* buf, int count, MPI_Datatype type, int dest, int sendtag, int source,
                         int recvtag, MPI_Comm comm, MPI_Status* status) {
  int size = 0;
  if (layer().watching()) PMPI_Pack_size(count, type, comm, &size);
  if (!layer().watching() || size < 0) {
    layer().mark_unseen_messages();
    return PMPI_Sendrecv_replace(buf, count, type, dest, sendtag, source, recvtag, comm, status);
  }
  const auto packed = std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(size));
  int length = 0;
  if (size > 0) PMPI_Pack(buf, count, type, packed.get(), size, &length, comm);
  return send_and_receive("MPI_Sendrecv_replace",
                          {packed.get(), length, MPI_PACKED, dest, sendtag, comm},
                          {buf, count, type, source, recvtag, comm}, status);
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status* status) {
  if (passes_through(source)) return PMPI_Probe(source, tag, comm, status);
  const Activity::Inside inside(layer().activity(), "MPI_Probe");
  return PMPI_Probe(await_message(source, tag, comm), tag, comm, status);
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  if (passes_through(source)) return PMPI_Iprobe(source, tag, comm, flag, status);
  layer().deliver_freed_receives();
  return PMPI_Iprobe(source_now(source, tag, comm), tag, comm, flag, status);
}

int MPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  if (passes_through(source)) return PMPI_Mprobe(source, tag, comm, message, status);
  const Activity::Inside inside(layer().activity(), "MPI_Mprobe");
  MPI_Status own{};
  const int code = PMPI_Mprobe(await_message(source, tag, comm), tag, comm, message, &own);
  if (code == MPI_SUCCESS) count_match(comm, own, status);
  return code;
}

int MPI_Improbe(int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                MPI_Status* status) {
  if (passes_through(source)) return PMPI_Improbe(source, tag, comm, flag, message, status);
  MPI_Status own{};
  const int code = PMPI_Improbe(source_now(source, tag, comm), tag, comm, flag, message, &own);
  if (code == MPI_SUCCESS && *flag != 0) count_match(comm, own, status);
  return code;
}

}  // extern "C"
