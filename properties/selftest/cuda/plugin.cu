// The entry point of the plug-in, and the host code that all of its targets share.
#include <memory>
#include <stdexcept>
#include <string>

#include "target.cuh"

namespace lockstep::planted {
namespace {

thread_local std::string last_error;

/// Turns an exception into a status, because none may cross the C interface.
template <class Action>
int status_of(Action action) {
  try {
    action();
    return LOCKSTEP_OK;
  } catch (const std::exception& error) {
    last_error = error.what();
    return LOCKSTEP_FAILED;
  }
}

template <class T>
void allocate(const lockstep_bootstrap& bootstrap, std::size_t count, Peers<T>& peers) {
  if (allocate_peers(&bootstrap, count, &peers) != LOCKSTEP_OK)
    throw std::runtime_error("cannot allocate the memory that the ranks share");
}

template <class T>
std::vector<T> all_gather(const lockstep_bootstrap& bootstrap, const T& mine) {
  std::vector<T> all(bootstrap.world);
  if (bootstrap.all_gather(&bootstrap, &mine, all.data(), sizeof mine) != LOCKSTEP_OK)
    throw std::runtime_error("cannot reach the other ranks");
  return all;
}

std::vector<lockstep_target> all_targets() {
  std::vector<lockstep_target> all;
  for (const auto& group : {one_shot_targets(), stream_targets(), two_shot_targets(),
                            shared_memory_targets(), polling_targets()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace

State::~State() {
  if (second_stream != nullptr) cudaStreamDestroy(second_stream);
  if (forked != nullptr) cudaEventDestroy(forked);
  if (joined != nullptr) cudaEventDestroy(joined);
  if (sums != nullptr) cudaFree(sums);
  free_peers(job.buffers);
  free_peers(job.signals);
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void wait_for_all_ranks(const lockstep_bootstrap& bootstrap) {
  check(cudaDeviceSynchronize());
  all_gather(bootstrap, char{});
}

void allocate_workspace(const lockstep_bootstrap& bootstrap, State& state) {
  allocate(bootstrap, buffer_bytes, state.job.buffers);
  allocate(bootstrap, 1, state.job.signals);
}

void allocate_unzeroed_workspace(const lockstep_bootstrap& bootstrap, State& state) {
  allocate(bootstrap, buffer_bytes, state.job.buffers);
  Peers<Signals>& signals = state.job.signals;
  signals.rank = bootstrap.rank;
  signals.world = bootstrap.world;
  check(cudaMalloc(&signals.of[signals.rank], sizeof(Signals)));
  cudaIpcMemHandle_t mine;
  check(cudaIpcGetMemHandle(&mine, signals[signals.rank]));
  const std::vector<cudaIpcMemHandle_t> handles = all_gather(bootstrap, mine);
  for (int peer = 0; peer < signals.world; ++peer) {
    if (peer == signals.rank) continue;
    void* mapped = nullptr;
    check(cudaIpcOpenMemHandle(&mapped, handles[peer], cudaIpcMemLazyEnablePeerAccess));
    signals.of[peer] = static_cast<Signals*>(mapped);
  }
}

int create_state(SetUp set_up, const lockstep_bootstrap& bootstrap, void** state) {
  return status_of([&] {
    auto created = std::make_unique<State>();
    set_up(bootstrap, *created);
    *state = created.release();
  });
}

int run_call(Enqueue enqueue, State& state, const lockstep_call& call) {
  if (call.count > most_count) return LOCKSTEP_UNSUPPORTED;
  if (call.count == 0) return LOCKSTEP_OK;
  return status_of([&] {
    state.job.input = call.input;
    state.job.output = call.output;
    state.job.count = static_cast<int>(call.count);
    state.dtype = call.dtype;
    state.stream = static_cast<cudaStream_t>(call.stream);
    enqueue(state);
    check(cudaGetLastError());
    ++state.job.calls_before;
  });
}

lockstep_target describe_sum(const char* name) {
  lockstep_target result{};
  result.version = LOCKSTEP_PLUGIN_VERSION;
  result.name = name;
  result.collectives = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE);
  result.dtypes = LOCKSTEP_BIT(LOCKSTEP_F32);
  result.ops = LOCKSTEP_BIT(LOCKSTEP_SUM);
  result.promises = LOCKSTEP_BIT(LOCKSTEP_REPEATABLE) | LOCKSTEP_BIT(LOCKSTEP_EXACT_ARITHMETIC);
  result.memory = LOCKSTEP_DEVICE_MEMORY;
  result.most_world = most_ranks;
  result.most_count = most_count;
  result.destroy = [](void* state) { delete static_cast<State*>(state); };
  result.last_error = [] { return last_error.c_str(); };
  return result;
}

}  // namespace lockstep::planted

const lockstep_target* const* lockstep_plugin_targets() {
  static const std::vector<lockstep_target> targets = lockstep::planted::all_targets();
  static const std::vector<const lockstep_target*> list = [] {
    std::vector<const lockstep_target*> pointers;
    for (const lockstep_target& target : targets) pointers.push_back(&target);
    pointers.push_back(nullptr);
    return pointers;
  }();
  return list.data();
}
