#include "simulator/runtime/streams.hpp"

#include <algorithm>

namespace lockstep::sim {
namespace {

/// Returns null for another rank's ticket, which comes from an event that it has shared.
Stream* own_stream_of(const Call& call, Ticket ticket) {
  if (owner_of(ticket.stream) != call.host()) return nullptr;
  return &call.process.streams[static_cast<std::size_t>(ticket.stream / max_gpus)];
}

void drop_finished(const Call& call, std::vector<Ticket>& tickets) {
  std::erase_if(tickets, [&](Ticket ticket) {
    const Stream* stream = own_stream_of(call, ticket);
    return stream != nullptr && ticket.number <= stream->finished;
  });
}

/// The legacy default stream and the blocking streams of its GPU wait for one another.
void add_implicit_waits(const Call& call, const Stream& stream, std::vector<Ticket>& after) {
  using Kind = Stream::Kind;
  if (stream.kind == Kind::non_blocking) return;
  const Kind opposite = stream.kind == Kind::legacy ? Kind::blocking : Kind::legacy;
  for (const Stream& other : call.process.streams) {
    if (other.gpu == stream.gpu && other.kind == opposite) after.push_back(other.last());
  }
}

Outcome ask_about(Call& call, const Wait& wait) {
  Outcome outcome = call.block(wait);
  for (const Ticket ticket : wait.tickets) {
    Stream* stream = own_stream_of(call, ticket);
    if (stream != nullptr && outcome.finished)
      stream->finished = std::max(stream->finished, ticket.number);
  }
  return outcome;
}

}  // namespace

Stream& make_stream(Call& call, int gpu, Stream::Kind kind) {
  std::deque<Stream>& streams = call.process.streams;
  // The machine pays for every stream that it has had, and some programs make one for each call.
  auto stream = std::ranges::find_if(streams, [&](const Stream& old) {
    return old.is_retired && old.gpu == gpu && !old.is_busy() && !old.capture;
  });
  if (stream == streams.end()) {
    const StreamId id = unique_id(call.host(), static_cast<StreamId>(streams.size()));
    call.tell(CreateStream{id, gpu});
    stream = streams.insert(streams.end(), {.id = id, .gpu = gpu});
  }
  stream->kind = kind;
  stream->priority = 0;
  stream->serial = ++call.process.streams_made;
  stream->is_retired = false;
  return *stream;
}

Stream& legacy_stream(Call& call, int gpu) {
  Stream*& stream = call.device(gpu).legacy_stream;
  if (stream == nullptr) stream = &make_stream(call, gpu, Stream::Kind::legacy);
  return *stream;
}

Stream& stream_of(Call& call, cudaStream_t handle) {
  const int gpu = call.thread.gpu;
  if (handle == nullptr)
    handle = call.thread.has_own_default_stream ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle == cudaStreamLegacy) return legacy_stream(call, gpu);
  if (handle != cudaStreamPerThread) return *call.process.stream_handles.at(handle);
  Stream*& own = call.thread.own_streams[static_cast<std::size_t>(gpu)];
  if (own == nullptr) own = &make_stream(call, gpu, Stream::Kind::blocking);
  return *own;
}

Ticket enqueue(Call& call, Stream& stream, Work work, std::vector<Ticket> after) {
  add_implicit_waits(call, stream, after);
  drop_finished(call, after);
  std::erase_if(after, [&](Ticket ticket) { return ticket.stream == stream.id; });
  call.tell(Enqueue{stream.id, std::move(work), std::move(after)});
  ++stream.queued;
  return stream.last();
}

std::vector<Ticket> frontier_of(const Call& call, const Stream& stream) {
  std::vector<Ticket> tickets{stream.last()};
  if (stream.kind == Stream::Kind::legacy) add_implicit_waits(call, stream, tickets);
  return tickets;
}

std::vector<Ticket> unfinished_work(const Call& call, std::optional<int> gpu) {
  std::vector<Ticket> tickets;
  for (const Stream& stream : call.process.streams) {
    if (stream.is_busy() && stream.gpu == gpu.value_or(stream.gpu))
      tickets.push_back(stream.last());
  }
  return tickets;
}

std::string wait_for(Call& call, std::vector<Ticket> tickets, std::vector<Ticket> fetch) {
  drop_finished(call, tickets);
  if (tickets.empty() && fetch.empty()) return {};
  return ask_about(call, {call.name, std::move(tickets), Wait::Until::finished, std::move(fetch)})
      .bytes;
}

void poll(Call& call, std::vector<Ticket> tickets) {
  drop_finished(call, tickets);
  if (tickets.empty()) return;
  // The machine does not run for the first question, so a program that asks only once is caught.
  auto until = Wait::Until::slice_ends;
  for (const Ticket ticket : tickets) {
    Stream* stream = own_stream_of(call, ticket);
    if (stream == nullptr || stream->polled >= ticket.number) continue;
    stream->polled = ticket.number;
    until = Wait::Until::now;
  }
  require(ask_about(call, {call.name, std::move(tickets), until}).finished, cudaErrorNotReady);
}

}  // namespace lockstep::sim
