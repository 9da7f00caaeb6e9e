#include <cuda_bf16.h>

extern "C" __global__ void arithmetic(float* out) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned hash = i;
  float sum = 0;
  for (int round = 0; round < 200; ++round) {
    hash = (hash ^ hash >> 15) * 2654435761U;
    sum = fmaf(sum, 0.5F, static_cast<float>(static_cast<int>(hash)));
  }
  out[i] = sum;
}

extern "C" __global__ void add_arrays(const float* a, const float* b, float* out, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    out[i] = a[i] + b[i];
  }
}

constexpr int ranks = 8;

struct alignas(16) Vector {
  __nv_bfloat162 pairs[4];
};

struct Peers {
  const Vector* inputs[ranks];
  volatile unsigned* flags[ranks];
};

__device__ void meet(const Peers& peers, int rank, unsigned step) {
  __syncthreads();
  if (threadIdx.x < ranks) {
    __threadfence_system();
    peers.flags[threadIdx.x][blockIdx.x * ranks + rank] = step;
    while (peers.flags[rank][blockIdx.x * ranks + threadIdx.x] < step) continue;
    __threadfence_system();
  }
  __syncthreads();
}

extern "C" __global__ void all_reduce(const __grid_constant__ Peers peers, Vector* out, int rank,
                                      int count, unsigned call) {
  meet(peers, rank, 2 * call + 1);
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    Vector sum = peers.inputs[0][i];
    for (int peer = 1; peer < ranks; ++peer) {
      const Vector next = peers.inputs[peer][i];
      for (int j = 0; j < 4; ++j) sum.pairs[j] = __hadd2(sum.pairs[j], next.pairs[j]);
    }
    out[i] = sum;
  }
  meet(peers, rank, 2 * call + 2);
}
