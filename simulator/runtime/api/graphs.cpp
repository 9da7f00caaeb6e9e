// Building graphs by hand, looking into them, and launching them.

#include "simulator/runtime/graphs.hpp"

#include <algorithm>

#include "simulator/runtime/captures.hpp"
#include "simulator/runtime/launches.hpp"
#include "simulator/runtime/operations.hpp"
#include "simulator/runtime/regions.hpp"
#include "simulator/runtime/streams.hpp"

namespace lockstep::sim {
namespace {

std::size_t index_in(const Call& call, const std::shared_ptr<Graph>& graph,
                     cudaGraphNode_t handle) {
  const std::shared_ptr<NodeHandle> node = call.process.nodes.at(handle);
  require(node->graph.lock() == graph);
  return node->index;
}

Node& node_of(const Call& call, cudaGraphNode_t handle) {
  const std::shared_ptr<NodeHandle> node = call.process.nodes.at(handle);
  const std::shared_ptr<Graph> graph = node->graph.lock();
  require(graph != nullptr);
  return graph->nodes[node->index];
}

cudaGraphNode_t add_node(Call& call, cudaGraph_t handle, const cudaGraphNode_t* after,
                         std::size_t count, Operation operation) {
  const std::shared_ptr<Graph> graph = call.process.graphs.at(handle);
  require(after != nullptr || count == 0);
  Node node{std::move(operation)};
  for (std::size_t i = 0; i < count; ++i) node.after.push_back(index_in(call, graph, after[i]));
  graph->nodes.push_back(std::move(node));
  return handle_of_node(call, graph, graph->nodes.size() - 1);
}

KernelCall kernel_call_of(Call& call, int gpu, const cudaKernelNodeParams& given,
                          std::span<cudaLaunchAttribute> attributes = {}) {
  if (given.extra != nullptr) Call::refuse("a kernel node's `extra`", "use its kernelParams");
  const cudaLaunchConfig_t config{given.gridDim,        given.blockDim,
                                  given.sharedMemBytes, nullptr,
                                  attributes.data(),    static_cast<unsigned>(attributes.size())};
  return checked_launch(call, gpu, given.func, config, given.kernelParams);
}

/// The node keeps its launch attributes.
void set_kernel_call(Call& call, Node& node, const cudaKernelNodeParams& given) {
  KernelCall& kernel = out(std::get_if<KernelCall>(&node.operation));
  const Launch& old = kernel.launch;
  std::vector<cudaLaunchAttribute> attributes{
      {.id = cudaLaunchAttributeCooperative, .val = {.cooperative = old.cooperative}},
      {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
       .val = {.programmaticStreamSerializationAllowed = old.starts_early}}};
  if (old.cluster.size() > 1) {
    attributes.push_back({.id = cudaLaunchAttributeClusterDimension,
                          .val = {.clusterDim = {old.cluster.x, old.cluster.y, old.cluster.z}}});
  }
  kernel = kernel_call_of(call, kernel.gpu, given, attributes);
}

cudaGraphExecUpdateResult difference(const Node& old, const Node& fresh) {
  if (old.after != fresh.after) return cudaGraphExecUpdateErrorTopologyChanged;
  if (old.operation.index() != fresh.operation.index())
    return cudaGraphExecUpdateErrorNodeTypeChanged;
  const auto* kernel = std::get_if<KernelCall>(&old.operation);
  if (kernel != nullptr && kernel->gpu != std::get<KernelCall>(fresh.operation).gpu)
    return cudaGraphExecUpdateErrorUnsupportedFunctionChange;
  return cudaGraphExecUpdateSuccess;
}

}  // namespace

extern "C" {

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return on_machine([&](Call& call) {
    require(flags == 0);
    out(graph) = call.process.graphs.add(std::make_shared<Graph>());
  });
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t handle) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Graph> graph = call.process.graphs.at(handle);
    out(clone) =
        call.process.graphs.add(std::make_shared<Graph>(Graph{graph->nodes, graph->memory}));
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t handle) {
  return on_machine([&](Call& call) {
    for (const auto& capture : call.process.captures)
      require(capture->handle != handle, cudaErrorIllegalState);
    for (cudaGraphNode_t node : call.process.graphs.at(handle)->node_handles)
      call.process.nodes.remove(node);
    call.process.graphs.remove(handle);
    release_graph_memory(call);
  });
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* after, std::size_t count) {
  return on_machine([&](Call& call) { out(node) = add_node(call, graph, after, count, Marker{}); });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, std::size_t count,
                                   const cudaKernelNodeParams* given) {
  return on_machine([&](Call& call) {
    out(node) =
        add_node(call, graph, after, count, kernel_call_of(call, call.thread.gpu, out(given)));
  });
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* after, std::size_t count, void* to,
                                     const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return on_machine([&](Call& call) {
    require(bytes > 0);
    const Transfer transfer{{address_of(to)}, {address_of(from)}, bytes};
    out(node) = add_node(call, graph, after, count, checked_transfer(call, transfer, kind));
  });
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, std::size_t count,
                                   const cudaMemsetParams* given) {
  return on_machine([&](Call& call) {
    const auto& [to, pitch, value, size, width, height] = out(given);
    require((size == 1 || size == 2 || size == 4) && width > 0 && height > 0);
    for (unsigned i = 1; i < size; ++i) {
      if ((value >> 8 * i & 0xFF) != (value & 0xFF))
        Call::refuse("a memset node whose value has different bytes", "use a kernel");
    }
    const Setting setting{
        {address_of(to), pitch}, width * size, height, static_cast<std::byte>(value)};
    out(node) = add_node(call, graph, after, count, checked_setting(call, setting));
  });
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* after, std::size_t count,
                                 const cudaHostNodeParams* given) {
  return on_machine([&](Call& call) {
    require(out(given).fn != nullptr);
    const HostCall host_call{[kept = *given] { kept.fn(kept.userData); }};
    out(node) = add_node(call, graph, after, count, host_call);
  });
}

cudaError_t cudaGraphGetNodes(cudaGraph_t handle, cudaGraphNode_t* nodes, std::size_t* count) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<Graph> graph = call.process.graphs.at(handle);
    const std::size_t room = std::exchange(out(count), graph->nodes.size());
    if (nodes == nullptr) return;
    *count = std::min(room, *count);
    for (std::size_t i = 0; i < room; ++i)
      nodes[i] = i < *count ? handle_of_node(call, graph, i) : nullptr;
  });
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  constexpr std::array<cudaGraphNodeType, std::variant_size_v<Operation>> types{
      cudaGraphNodeTypeEmpty, cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy,
      cudaGraphNodeTypeMemset, cudaGraphNodeTypeHost};
  return on_machine([&](Call& call) { out(type) = types[node_of(call, node).operation.index()]; });
}

cudaError_t cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* wanted) {
  return on_machine([&](Call& call) {
    KernelCall& kernel = out(std::get_if<KernelCall>(&node_of(call, node).operation));
    Launch& launch = kernel.launch;
    std::vector<void*>& arguments = call.process.nodes.at(node)->arguments;
    arguments.clear();
    for (const auto& [offset, bytes] : kernel.layout)
      arguments.push_back(&launch.parameters[offset]);
    out(wanted) = {const_cast<void*>(kernel.function),
                   {launch.grid.x, launch.grid.y, launch.grid.z},
                   {launch.block.x, launch.block.y, launch.block.z},
                   static_cast<unsigned>(launch.dynamic_shared_bytes),
                   arguments.data()};
  });
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* given) {
  return on_machine([&](Call& call) { set_kernel_call(call, node_of(call, node), out(given)); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* exec, cudaGraph_t handle,
                                          unsigned long long flags) {
  return on_machine([&](Call& call) {
    if ((flags & cudaGraphInstantiateFlagDeviceLaunch) != 0)
      Call::refuse("launching a graph from a kernel", "launch it from the host");
    const std::shared_ptr<Graph> graph = call.process.graphs.at(handle);
    out(exec) = call.process.graph_execs.add(
        std::make_shared<GraphExec>(GraphExec{graph, graph->nodes, graph->memory, flags}));
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* exec, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(exec, graph, flags);
}

cudaError_t cudaGraphInstantiateWithParams(cudaGraphExec_t* exec, cudaGraph_t graph,
                                           cudaGraphInstantiateParams* given) {
  if (given == nullptr) return this_thread().last_error = cudaErrorInvalidValue;
  const cudaError_t error = cudaGraphInstantiateWithFlags(exec, graph, given->flags);
  given->errNode_out = nullptr;
  given->result_out =
      error == cudaSuccess ? cudaGraphInstantiateSuccess : cudaGraphInstantiateError;
  return error;
}

cudaError_t cudaGraphExecGetFlags(cudaGraphExec_t exec, unsigned long long* flags) {
  return on_machine([&](Call& call) { out(flags) = call.process.graph_execs.at(exec)->flags; });
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t handle, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* given) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<GraphExec> exec = call.process.graph_execs.at(handle);
    const std::size_t index = index_in(call, exec->source.lock(), node);
    require(index < exec->nodes.size());
    set_kernel_call(call, exec->nodes[index], out(given));
  });
}

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t handle, cudaGraph_t graph_handle,
                                cudaGraphExecUpdateResultInfo* info) {
  return on_machine([&](Call& call) {
    const std::shared_ptr<GraphExec> exec = call.process.graph_execs.at(handle);
    const std::shared_ptr<Graph> graph = call.process.graphs.at(graph_handle);
    out(info) = {cudaGraphExecUpdateErrorTopologyChanged};
    require(exec->nodes.size() == graph->nodes.size(), cudaErrorGraphExecUpdateFailure);
    for (std::size_t i = 0; i < graph->nodes.size(); ++i) {
      const cudaGraphExecUpdateResult result = difference(exec->nodes[i], graph->nodes[i]);
      if (result == cudaGraphExecUpdateSuccess) continue;
      *info = {result, handle_of_node(call, graph, i)};
      throw CudaError{cudaErrorGraphExecUpdateFailure};
    }
    *info = {cudaGraphExecUpdateSuccess};
    exec->nodes = graph->nodes;
    exec->memory = graph->memory;
    release_graph_memory(call);
  });
}

cudaError_t cudaGraphUpload(cudaGraphExec_t exec, cudaStream_t stream) {
  return on_machine([&](Call& call) {
    call.process.graph_execs.at(exec);
    check_not_capturing(call, stream_of(call, stream));
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t exec, cudaStream_t handle) {
  return on_machine([&](Call& call) {
    Stream& stream = stream_of(call, handle);
    check_not_capturing(call, stream);
    launch_graph(call, *call.process.graph_execs.at(exec), stream);
  });
}

/// A launch that is under way goes on.
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t handle) {
  return on_machine([&](Call& call) {
    for (Stream* branch : call.process.graph_execs.at(handle)->branches) branch->is_retired = true;
    call.process.graph_execs.remove(handle);
    release_graph_memory(call);
  });
}

}  // extern "C"
}  // namespace lockstep::sim
