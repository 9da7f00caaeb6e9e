#pragma once

#include "simulator/runtime/call.hpp"

namespace lockstep::sim {

/// Queues an operation, or adds it to the graph if the stream is being captured.
void submit(Call& call, Stream& stream, Operation operation);

/// Queues an operation behind `after`.
void perform(Call& call, Stream& stream, const Operation& operation, std::vector<Ticket> after);

/// These check their arguments as CUDA does.
Transfer checked_transfer(Call& call, Transfer transfer, cudaMemcpyKind kind);
Setting checked_setting(Call& call, Setting setting);

}  // namespace lockstep::sim
