// Broadcasts of 32-bit words on device memory. The root's input goes through the bootstrap, which
// is right, and each target then adds one oddity.

#include <vector>

#include <lockstep/plugin.h>

namespace {

enum class Oddity {
  none,
  harmless_race,
  unmodelled,
  endless,
  error_on_one_rank,
  converged_lanes,
  empty_grid,
  kernel_from_50_words
};

constexpr size_t max_count = 256;
const lockstep_bootstrap* bootstrap;
__device__ unsigned scratch;

__global__ void race() { scratch = blockIdx.x; }

__global__ void unmodelled(unsigned* output) {
  asm volatile("multimem.st.relaxed.sys.global.u32 [%0], 1;" : : "l"(output));
}

__global__ void endless() {
  for (;;) atomicAdd(&scratch, 1);
}

/// Each lane gets its own word back from its neighbour, with no __syncwarp before it looks.
__global__ void swap_twice(unsigned* output, size_t count) {
  __shared__ volatile unsigned words[32];
  const unsigned lane = threadIdx.x;
  for (size_t first = 0; first + 32 <= count; first += 32) {
    words[lane] = output[first + (lane ^ 1)];
    const unsigned word = words[lane ^ 1];
    __syncwarp();
    output[first + lane] = word;
  }
}

int create(const lockstep_bootstrap* given, void**) {
  bootstrap = given;
  return LOCKSTEP_OK;
}

template <Oddity oddity>
int run(void*, const lockstep_call* call) {
  const auto stream = static_cast<cudaStream_t>(call->stream);
  const size_t bytes = call->count * sizeof(unsigned);
  std::vector<unsigned> mine(max_count);
  std::vector<unsigned> all(max_count * bootstrap->world);
  if (oddity == Oddity::error_on_one_rank && bootstrap->rank == 1) return LOCKSTEP_FAILED;
  cudaMemcpyAsync(mine.data(), call->input, bytes, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
  bootstrap->all_gather(bootstrap, mine.data(), all.data(), max_count * sizeof(unsigned));
  cudaMemcpyAsync(call->output, &all[max_count * call->root], bytes, cudaMemcpyHostToDevice,
                  stream);

  auto* output = static_cast<unsigned*>(call->output);
  if (oddity == Oddity::harmless_race) race<<<2, 1, 0, stream>>>();
  if (oddity == Oddity::unmodelled) unmodelled<<<1, 1, 0, stream>>>(output);
  if (oddity == Oddity::endless) endless<<<1, 1, 0, stream>>>();
  if (oddity == Oddity::empty_grid) race<<<0, 1, 0, stream>>>();
  if (oddity == Oddity::kernel_from_50_words && call->count >= 50) race<<<1, 1, 0, stream>>>();
  if (oddity == Oddity::converged_lanes) swap_twice<<<1, 32, 0, stream>>>(output, call->count);
  return cudaGetLastError() == cudaSuccess ? LOCKSTEP_OK : LOCKSTEP_FAILED;
}

template <Oddity oddity>
const lockstep_target* target(const char* name) {
  static const lockstep_target made = {.version = LOCKSTEP_PLUGIN_VERSION,
                                       .name = name,
                                       .collectives = LOCKSTEP_BIT(LOCKSTEP_BROADCAST),
                                       .dtypes = LOCKSTEP_BIT(LOCKSTEP_U32),
                                       .memory = LOCKSTEP_DEVICE_MEMORY,
                                       .most_count = max_count,
                                       .create = create,
                                       .run = run<oddity>};
  return &made;
}

}  // namespace

const lockstep_target* const* lockstep_plugin_targets() {
  static const lockstep_target* const targets[] = {
      target<Oddity::none>("sound"),
      target<Oddity::harmless_race>("harmless-race"),
      target<Oddity::unmodelled>("unmodelled"),
      target<Oddity::endless>("endless"),
      target<Oddity::error_on_one_rank>("error-on-one-rank"),
      target<Oddity::converged_lanes>("converged-lanes"),
      target<Oddity::empty_grid>("empty-grid"),
      target<Oddity::kernel_from_50_words>("kernel-from-50-words"),
      nullptr};
  return targets;
}
