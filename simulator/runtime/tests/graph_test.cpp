#include <thread>

#include "simulator/runtime/tests/processes.hpp"

namespace lockstep::sim::testing {
namespace {

cudaGraph_t captured(cudaStream_t stream, const std::function<void()>& calls) {
  cudaGraph_t graph = nullptr;
  EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  calls();
  EXPECT_OK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraphExec_t instance_of(cudaGraph_t graph) {
  cudaGraphExec_t exec = nullptr;
  EXPECT_OK(cudaGraphInstantiate(&exec, graph));
  return exec;
}

void follow(cudaStream_t follower, cudaStream_t leader) {
  cudaEvent_t event = new_event();
  EXPECT_OK(cudaEventRecord(event, leader));
  EXPECT_OK(cudaStreamWaitEvent(follower, event));
  EXPECT_OK(cudaEventDestroy(event));
}

TEST(Graphs, FreezeArgumentsAndReadMemoryAnew) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream();
    int* value = zeros_on_gpu();
    int input = 0;
    int* output = pinned_zero();
    cudaGraph_t graph = captured(stream, [&] {
      EXPECT_OK(cudaMemcpyAsync(value, &input, 4, cudaMemcpyDefault, stream));
      launch(stream, add, value, 100 + input);
      EXPECT_OK(cudaMemcpyAsync(output, value, 4, cudaMemcpyDefault, stream));
    });
    cudaGraphExec_t exec = instance_of(graph);
    EXPECT_OK(cudaGraphDestroy(graph));
    EXPECT_THAT(finish().launches, IsEmpty());
    for (input = 1; input <= 2; ++input) {
      EXPECT_OK(cudaGraphLaunch(exec, stream));
      if (input == 2) {
        EXPECT_OK(cudaGraphExecDestroy(exec));
      }
      EXPECT_OK(cudaStreamSynchronize(stream));
      EXPECT_EQ(*output, 100 + input);
    }
    EXPECT_EQ(cudaGraphLaunch(exec, stream), cudaErrorInvalidValue);
  });
}

TEST(Graphs, RunTheirBranchesSideBySideAndJoinThem) {
  on_one_gpu([] {
    cudaStream_t trunk = new_stream();
    cudaStream_t branch = new_stream();
    int* words = zeros_on_gpu(3);
    cudaGraphExec_t exec = instance_of(captured(trunk, [&] {
      EXPECT_OK(cudaMemsetAsync(words, 0, 8, trunk));
      follow(branch, trunk);
      // Each branch waits for the other, so neither order of the two would do.
      launch(trunk, await_value, words, 1);
      launch(trunk, store, words + 1, 1);
      launch(branch, store, words, 1);
      launch(branch, await_value, words + 1, 1);
      launch(branch, add, words + 2, 1);
      follow(trunk, branch);
      launch(trunk, add, words + 2, 10);
    }));
    for (cudaStream_t stream : {trunk, branch, trunk}) EXPECT_OK(cudaGraphLaunch(exec, stream));
    EXPECT_OK(cudaStreamSynchronize(trunk));
    EXPECT_EQ(read_word(words + 2), 33);
    EXPECT_THAT(finish().incidents, IsEmpty());
  });
}

TEST(Graphs, KeepTheMemoryThatTheyAllocate) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream();
    int* output = pinned_zero();
    void* scratch = nullptr;
    cudaGraph_t graph = captured(stream, [&] {
      EXPECT_OK(cudaMallocAsync(&scratch, 4, stream));
      launch(stream, store, static_cast<int*>(scratch), 6);
      launch(stream, copy_word, output, static_cast<int*>(scratch));
      EXPECT_OK(cudaFreeAsync(scratch, stream));
    });
    cudaGraphExec_t exec = instance_of(graph);
    EXPECT_OK(cudaGraphDestroy(graph));
    EXPECT_OK(cudaGraphLaunch(exec, stream));
    EXPECT_OK(cudaGraphExecDestroy(exec));
    EXPECT_OK(cudaStreamSynchronize(stream));
    EXPECT_EQ(*output, 6);
    EXPECT_EQ(cudaMemset(scratch, 0, 4), cudaErrorInvalidValue);
  });
}

TEST(Graphs, CanBeUpdatedIfTheirShapeStays) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream(cudaStreamDefault);
    int* value = zeros_on_gpu();
    cudaGraph_t graph = captured(stream, [&] { launch(stream, add, value, 1); });
    cudaGraphExec_t exec = instance_of(graph);
    cudaGraphExecUpdateResultInfo info{};
    EXPECT_OK(cudaGraphLaunch(exec, stream));
    EXPECT_OK(cudaGraphExecUpdate(exec, captured(stream, [&] { launch(stream, add, value, 20); }),
                                  &info));
    EXPECT_OK(cudaGraphLaunch(exec, stream));
    EXPECT_EQ(cudaGraphExecUpdate(exec, captured(stream, [] {}), &info),
              cudaErrorGraphExecUpdateFailure);
    EXPECT_EQ(info.result, cudaGraphExecUpdateErrorTopologyChanged);

    cudaGraphNode_t node = nullptr;
    std::size_t count = 1;
    cudaKernelNodeParams parameters{};
    EXPECT_OK(cudaGraphGetNodes(graph, &node, &count));
    EXPECT_OK(cudaGraphKernelNodeGetParams(node, &parameters));
    int amount = 300;
    std::array<void*, 2> arguments{parameters.kernelParams[0], &amount};
    parameters.kernelParams = arguments.data();
    EXPECT_OK(cudaGraphExecKernelNodeSetParams(exec, node, &parameters));
    EXPECT_OK(cudaGraphLaunch(exec, stream));
    EXPECT_EQ(read_word(value), 321);
  });
}

TEST(Graphs, CanBeBuiltByHand) {
  on_one_gpu([] {
    int* value = zeros_on_gpu();
    int* output = pinned_zero();
    int amount = 2;
    std::array<void*, 2> arguments{&value, &amount};
    const cudaMemsetParams ones{value, 0, 0x01010101, 4, 1, 1};
    const cudaKernelNodeParams kernel{reinterpret_cast<void*>(add), 1, 1, 0, arguments.data()};
    const cudaHostNodeParams negate{[](void* word) { *static_cast<int*>(word) *= -1; }, output};
    cudaGraph_t graph = nullptr;
    std::array<cudaGraphNode_t, 4> nodes{};
    EXPECT_OK(cudaGraphCreate(&graph, 0));
    EXPECT_OK(cudaGraphAddMemsetNode(nodes.data(), graph, nullptr, 0, &ones));
    EXPECT_OK(cudaGraphAddKernelNode(&nodes[1], graph, nodes.data(), 1, &kernel));
    EXPECT_OK(cudaGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, output, value, 4,
                                       cudaMemcpyDefault));
    EXPECT_OK(cudaGraphAddHostNode(&nodes[3], graph, &nodes[2], 1, &negate));
    EXPECT_OK(cudaGraphLaunch(instance_of(graph), nullptr));
    EXPECT_OK(cudaDeviceSynchronize());
    EXPECT_EQ(*output, -0x01010103);
  });
}

TEST(Captures, AreSpoiltByWhatCudaForbids) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream(cudaStreamDefault);
    cudaStream_t other = new_stream();
    int* value = zeros_on_gpu();
    cudaEvent_t inside = new_event();
    cudaEvent_t outside = new_event();
    EXPECT_OK(cudaEventRecord(outside, other));
    void* start = nullptr;
    const std::vector<std::pair<std::function<cudaError_t()>, cudaError_t>> mistakes{
        {[&] { return cudaStreamSynchronize(stream); }, cudaErrorStreamCaptureUnsupported},
        {[&] { return cudaStreamQuery(other); }, cudaErrorStreamCaptureUnsupported},
        {cudaDeviceSynchronize, cudaErrorStreamCaptureUnsupported},
        {[&] { return cudaMalloc(&start, 1); }, cudaErrorStreamCaptureUnsupported},
        {[&] { return cudaMemset(value, 0, 4); }, cudaErrorStreamCaptureImplicit},
        {[&] { return cudaEventSynchronize(inside); }, cudaErrorCapturedEvent},
        {[&] { return cudaStreamWaitEvent(stream, outside); }, cudaErrorStreamCaptureIsolation}};
    for (const auto& [mistake, error] : mistakes) {
      EXPECT_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
      EXPECT_OK(cudaEventRecord(inside, stream));
      EXPECT_EQ(mistake(), error);
      cudaStreamCaptureStatus status{};
      EXPECT_OK(cudaStreamIsCapturing(stream, &status));
      EXPECT_EQ(status, cudaStreamCaptureStatusInvalidated);
      EXPECT_EQ(cudaMemsetAsync(value, 0, 4, stream), cudaErrorStreamCaptureInvalidated);
      cudaGraph_t graph = nullptr;
      EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    }
  });
}

TEST(Captures, MustEndWhereTheyBeganWithAllWorkJoined) {
  on_one_gpu([] {
    cudaStream_t trunk = new_stream();
    cudaStream_t branch = new_stream();
    int* value = zeros_on_gpu();
    cudaGraph_t graph = nullptr;
    const auto mode = cudaStreamCaptureModeGlobal;
    EXPECT_EQ(cudaStreamBeginCapture(nullptr, mode), cudaErrorStreamCaptureUnsupported);
    EXPECT_EQ(cudaStreamEndCapture(trunk, &graph), cudaErrorIllegalState);
    EXPECT_OK(cudaStreamBeginCapture(trunk, mode));
    follow(branch, trunk);
    EXPECT_EQ(cudaStreamBeginCapture(branch, mode), cudaErrorIllegalState);
    launch(branch, add, value, 1);
    EXPECT_EQ(cudaStreamEndCapture(trunk, &graph), cudaErrorStreamCaptureUnjoined);
    EXPECT_OK(cudaStreamSynchronize(branch));
    EXPECT_EQ(read_word(value), 0);
  });
}

TEST(Captures, ForbidUnsafeCallsAsTheirModesSay) {
  on_one_gpu([] {
    cudaStream_t stream = new_stream();
    const auto may_allocate = [&](cudaStreamCaptureMode of_capture, bool on_other_thread,
                                  cudaStreamCaptureMode of_thread) {
      bool may = false;
      const auto attempt = [&] {
        void* start = nullptr;
        EXPECT_OK(cudaThreadExchangeStreamCaptureMode(&of_thread));
        may = cudaMalloc(&start, 1) == cudaSuccess;
        EXPECT_OK(cudaThreadExchangeStreamCaptureMode(&of_thread));
      };
      EXPECT_OK(cudaStreamBeginCapture(stream, of_capture));
      on_other_thread ? std::thread(attempt).join() : attempt();
      cudaGraph_t graph = nullptr;
      EXPECT_EQ(cudaStreamEndCapture(stream, &graph) == cudaSuccess, may);
      return may;
    };
    const auto global = cudaStreamCaptureModeGlobal;
    const auto local = cudaStreamCaptureModeThreadLocal;
    const auto relaxed = cudaStreamCaptureModeRelaxed;
    EXPECT_FALSE(may_allocate(local, false, global));
    EXPECT_FALSE(may_allocate(global, true, global));
    EXPECT_TRUE(may_allocate(global, true, local));
    EXPECT_TRUE(may_allocate(local, true, global));
    EXPECT_TRUE(may_allocate(global, false, relaxed));
    EXPECT_TRUE(may_allocate(relaxed, false, global));
  });
}

}  // namespace
}  // namespace lockstep::sim::testing
