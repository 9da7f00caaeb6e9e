#include "simulator/runtime/graphs.hpp"

#include <algorithm>

#include "simulator/runtime/operations.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

/// Chooses a stream for each node of one launch of a graph. A chain of nodes keeps to one stream,
/// so that a dependent launch can still overlap the kernel before it.
class Branches {
 public:
  Branches(Call& call, GraphExec& graph, Stream& trunk)
      : call_(call), graph_(graph), trunk_(trunk) {}

  Stream& choose(const Node& node, std::size_t index) {
    const auto* kernel = std::get_if<KernelCall>(&node.operation);
    Stream* stream = continued(node, kernel);
    if (stream == nullptr) stream = &unused(kernel != nullptr ? kernel->gpu : trunk_.gpu);
    last_nodes_[stream] = index;
    return *stream;
  }

 private:
  Stream* continued(const Node& node, const KernelCall* kernel) const {
    for (const std::size_t earlier : node.after) {
      for (const auto& [stream, last] : last_nodes_) {
        if (last == earlier && (kernel == nullptr || kernel->gpu == stream->gpu)) return stream;
      }
    }
    return nullptr;
  }

  Stream& unused(int gpu) {
    const auto fits = [&](Stream* stream) {
      return stream->gpu == gpu && !last_nodes_.contains(stream);
    };
    if (fits(&trunk_)) return trunk_;
    const auto found = std::ranges::find_if(graph_.branches, fits);
    if (found != graph_.branches.end()) return **found;
    return *graph_.branches.emplace_back(&make_stream(call_, gpu, Stream::Kind::non_blocking));
  }

  Call& call_;
  GraphExec& graph_;
  Stream& trunk_;
  std::map<Stream*, std::size_t> last_nodes_;
};

}  // namespace

cudaGraphNode_t handle_of_node(Call& call, const std::shared_ptr<Graph>& graph, std::size_t index) {
  std::vector<cudaGraphNode_t>& handles = graph->node_handles;
  while (handles.size() <= index) {
    const auto node = std::make_shared<NodeHandle>(NodeHandle{graph, handles.size()});
    handles.push_back(call.process.nodes.add(node));
  }
  return handles[index];
}

void launch_graph(Call& call, GraphExec& graph, Stream& stream) {
  // Launches of one graph never overlap, whichever streams they are on.
  const Ticket start = enqueue(call, stream, Marker{}, graph.last_launch);
  Branches branches(call, graph, stream);
  std::vector<Ticket> tickets;
  std::map<StreamId, Ticket> ends;
  for (const Node& node : graph.nodes) {
    Stream& branch = branches.choose(node, tickets.size());
    std::vector<Ticket> after;
    if (node.after.empty()) after.push_back(start);
    for (const std::size_t earlier : node.after) after.push_back(tickets[earlier]);
    perform(call, branch, node.operation, std::move(after));
    tickets.push_back(ends[branch.id] = branch.last());
  }
  tickets.clear();
  for (const auto& [id, end] : ends) tickets.push_back(end);
  graph.last_launch = {enqueue(call, stream, Marker{}, std::move(tickets))};
}

}  // namespace lockstep::sim
