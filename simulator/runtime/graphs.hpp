#pragma once

#include "simulator/runtime/call.hpp"

namespace lockstep::sim {

cudaGraphNode_t handle_of_node(Call& call, const std::shared_ptr<Graph>& graph, std::size_t index);

/// Queues a graph's nodes. Those that do not depend on one another go to different streams.
void launch_graph(Call& call, GraphExec& graph, Stream& stream);

}  // namespace lockstep::sim
