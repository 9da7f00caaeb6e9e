#pragma once

#include <span>

#include "simulator/runtime/call.hpp"

// The order of work, and how the host waits for it.
namespace lockstep::sim {

Stream& make_stream(Call& call, int gpu, Stream::Kind kind);
Stream& legacy_stream(Call& call, int gpu);
/// Also resolves the handles of the default streams.
Stream& stream_of(Call& call, cudaStream_t handle);

/// Queues work behind `after`, and behind what the legacy default stream's rules add.
Ticket enqueue(Call& call, Stream& stream, Work work, std::vector<Ticket> after = {});
/// Returns the work that a wait for this stream waits for.
std::vector<Ticket> frontier_of(const Call& call, const Stream& stream);
/// Returns the last work of each busy stream, on one GPU or on all.
std::vector<Ticket> unfinished_work(const Call& call, std::optional<int> gpu);

/// Blocks until the work has finished, and returns the bytes of the copies in `fetch`.
std::string wait_for(Call& call, std::vector<Ticket> tickets, std::vector<Ticket> fetch = {});
/// Lets the machine run a little, and throws cudaErrorNotReady unless the work has then finished.
void poll(Call& call, std::vector<Ticket> tickets);

}  // namespace lockstep::sim
