// All-reduces with no barrier between ranks. Each rank pushes its input into an inbox in every
// rank's buffer, and polls its own inboxes until the data is there.
//
// An inbox is used again only after some launches. That is safe because a block cannot finish a
// launch before every peer has started it, and so has finished the launch before. An element always
// belongs to the same block, so each block can count its own launches.
#include "accesses.cuh"
#include "target.cuh"

namespace lockstep::planted {
namespace {

/// A larger call takes several launches, which keeps the inboxes small.
constexpr int inbox_count = 8192;

/// Returns the inbox that `sender` fills in the buffer of `receiver`, in one set of inboxes.
template <class Slot, int slots = inbox_count>
__device__ Slot* inbox_of(const Job& job, int sender, int receiver, int set) {
  return job.buffer<Slot>(receiver) + (set * job.world() + sender) * slots;
}

template <void (*kernel)(Job), int thread_floats = 1>
void launch_in_pieces(const State& state) {
  for (int start = 0; start < state.job.count; start += inbox_count) {
    Job piece = state.job;
    piece.input = static_cast<const float*>(piece.input) + start;
    piece.output = static_cast<float*>(piece.output) + start;
    piece.count = std::min(inbox_count, piece.count - start);
    const int blocks = blocks_for(divide_up(piece.count, thread_floats));
    kernel<<<blocks, block_threads, 0, state.stream>>>(piece);
  }
}

/// Data and its flag, which travel in one vector access. Only 8 bytes are sure to arrive together.
template <int floats>
struct alignas((floats + 1) * sizeof(float)) Packet {
  float values[floats];
  unsigned flag;
};
static_assert(2 * most_ranks * inbox_count * sizeof(Packet<1>) <= buffer_bytes);

__device__ void store_packet(Packet<1>* slot, const Packet<1>& packet) {
  asm volatile("st.volatile.v2.b32 [%0], {%1, %2};" ::"l"(slot),
               "r"(__float_as_uint(packet.values[0])), "r"(packet.flag)
               : "memory");
}

__device__ void store_packet(Packet<3>* slot, const Packet<3>& packet) {
  asm volatile("st.volatile.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(slot),
               "r"(__float_as_uint(packet.values[0])), "r"(__float_as_uint(packet.values[1])),
               "r"(__float_as_uint(packet.values[2])), "r"(packet.flag)
               : "memory");
}

__device__ Packet<1> load_packet(const Packet<1>* slot) {
  uint2 words;
  asm volatile("ld.volatile.v2.b32 {%0, %1}, [%2];"
               : "=r"(words.x), "=r"(words.y)
               : "l"(slot)
               : "memory");
  return {{__uint_as_float(words.x)}, words.y};
}

__device__ Packet<3> load_packet(const Packet<3>* slot) {
  uint4 words;
  asm volatile("ld.volatile.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(slot)
               : "memory");
  return {{__uint_as_float(words.x), __uint_as_float(words.y), __uint_as_float(words.z)}, words.w};
}

/// The inboxes of one launch. Its packets carry the number of the launch as their flag, and two
/// sets of inboxes are used in turn.
template <int floats>
struct PacketExchange {
  __device__ Packet<floats>* slot(int sender, int receiver, int index) const {
    return inbox_of<Packet<floats>, divide_up(inbox_count, floats)>(job, sender, receiver,
                                                                    flag % 2) +
           index;
  }

  __device__ void send(int peer, int index) const {
    Packet<floats> packet{{}, flag};
    for (int part = 0; part < floats; ++part) {
      if (const int element = index * floats + part; element < job.count)
        packet.values[part] = static_cast<const float*>(job.input)[element];
    }
    store_packet(slot(job.rank(), peer, index), packet);
  }

  __device__ Packet<floats> receive(int peer, int index) const {
    while (true) {
      const Packet<floats> packet = load_packet(slot(peer, job.rank(), index));
      if (packet.flag == flag) return packet;
    }
  }

  __device__ Packet<floats> receive_sum(int index) const {
    Packet<floats> sum = receive(0, index);
#pragma unroll 1
    for (int peer = 1; peer < job.world(); ++peer) {
      const Packet<floats> next = receive(peer, index);
      for (int part = 0; part < floats; ++part) sum.values[part] += next.values[part];
    }
    return sum;
  }

  const Job& job;
  unsigned flag;
};

template <Mistake mistake>
constexpr int packet_floats = mistake == Mistake::wide_packet ? 3 : 1;

/// A block works on one packet for each thread at a time. Each warp sends all of those packets to
/// some of the peers, and then each thread adds up its own packet.
template <Mistake mistake>
__global__ void exchange_packets(const __grid_constant__ Job job) {
  constexpr int floats = packet_floats<mistake>;
  unsigned& launches = job.own_signals().launches[blockIdx.x];
  const PacketExchange<floats> exchange{job, launches + 1};
  __syncthreads();
  if (threadIdx.x == 0) launches = exchange.flag;

  const int packets = divide_up(job.count, floats);
  for (int start = blockIdx.x * block_threads; start < packets; start += grid_threads()) {
    const int end = min(start + block_threads, packets);
#pragma unroll 1
    for (int peer = threadIdx.x / warp_threads; peer < job.world();
         peer += block_threads / warp_threads) {
      if (mistake == Mistake::divergent_barrier) __syncthreads();
#pragma unroll 1
      for (int index = start + threadIdx.x % warp_threads; index < end; index += warp_threads)
        exchange.send(peer, index);
    }

    const int index = start + threadIdx.x;
    const Packet<floats> sum = index < end ? exchange.receive_sum(index) : Packet<floats>{};
    // In place, the sum replaces an input that another warp may still have to send.
    if (mistake != Mistake::overwrites_input) __syncthreads();
    for (int part = 0; part < floats; ++part) {
      if (const int element = index * floats + part; element < job.count)
        static_cast<float*>(job.output)[element] = sum.values[part];
    }
  }
}

template <Mistake mistake>
lockstep_target packet_target(const char* name) {
  return target<launch_in_pieces<exchange_packets<mistake>, packet_floats<mistake>>>(name);
}

/// The bits of -0.0, which mark an empty slot. An input of -0.0 is sent as +0.0.
constexpr unsigned sentinel = 0x80000000;
constexpr int sentinel_sets = 3;
static_assert(sentinel_sets * most_ranks * inbox_count * sizeof sentinel <= buffer_bytes);

void set_up_sentinels(const lockstep_bootstrap& bootstrap, State& state) {
  allocate_workspace(bootstrap, state);
  const std::vector<unsigned> empty(sentinel_sets * bootstrap.world * inbox_count, sentinel);
  check(cudaMemcpy(state.job.buffer(bootstrap.rank), empty.data(), empty.size() * sizeof sentinel,
                   cudaMemcpyHostToDevice));
  wait_for_all_ranks(bootstrap);
}

template <Mistake mistake>
__device__ bool is_empty(unsigned bits) {
  if (mistake == Mistake::flushes_subnormal) {
    // Fast math gives arithmetic this form, which turns a negative subnormal into -0.0.
    float flushed;
    asm("mul.ftz.f32 %0, %1, 0f3F800000;" : "=f"(flushed) : "f"(__uint_as_float(bits)));
    bits = __float_as_uint(flushed);
  }
  return bits == sentinel;
}

/// Each launch fills one set of inboxes and empties the set that the launch before filled. It takes
/// a third set, because a peer may be filling the next one already.
template <Mistake mistake>
__global__ void poll_for_data(const __grid_constant__ Job job) {
  constexpr int sets = mistake == Mistake::two_buffers ? 2 : sentinel_sets;
  Signals& signals = job.own_signals();
  const int set = signals.launches[blockIdx.x];
  const int last_count = signals.last_count[blockIdx.x];
  __syncthreads();
  if (threadIdx.x == 0) {
    signals.launches[blockIdx.x] = (set + 1) % sets;
    signals.last_count[blockIdx.x] = job.count;
  }

  for (int index = first_index(); index < job.count; index += grid_threads()) {
    unsigned bits = static_cast<const unsigned*>(job.input)[index];
    if (mistake != Mistake::sends_sentinel && bits == sentinel) bits = 0;
#pragma unroll 1
    for (int peer = 0; peer < job.world(); ++peer)
      inbox_of<unsigned>(job, job.rank(), peer, set)[index] = bits;
  }

  // The launch before may have had more blocks. The step of the largest grid reaches exactly the
  // slots that were this block's then.
  for (int index = first_index(); index < last_count; index += most_blocks * block_threads) {
#pragma unroll 1
    for (int peer = 0; peer < job.world(); ++peer)
      inbox_of<unsigned>(job, peer, job.rank(), (set + sets - 1) % sets)[index] = sentinel;
  }

  for (int index = first_index(); index < job.count; index += grid_threads()) {
    float sum = -0.0f;
#pragma unroll 1
    for (int peer = 0; peer < job.world(); ++peer) {
      const unsigned* slot = inbox_of<unsigned>(job, peer, job.rank(), set) + index;
      unsigned bits;
      do {
        bits = load_volatile(slot);
      } while (is_empty<mistake>(bits));
      sum += __uint_as_float(bits);
    }
    static_cast<float*>(job.output)[index] = sum;
  }
}

template <Mistake mistake>
lockstep_target sentinel_target(const char* name) {
  return target<launch_in_pieces<poll_for_data<mistake>>, set_up_sentinels>(name);
}

}  // namespace

std::vector<lockstep_target> polling_targets() {
  return {packet_target<Mistake::none>("sound-cuda-packets"),
          packet_target<Mistake::overwrites_input>("cuda-overwrites-input"),
          packet_target<Mistake::divergent_barrier>("cuda-divergent-barrier"),
          packet_target<Mistake::wide_packet>("cuda-wide-packet"),
          sentinel_target<Mistake::none>("sound-cuda-sentinel"),
          sentinel_target<Mistake::two_buffers>("cuda-two-sentinel-buffers"),
          sentinel_target<Mistake::sends_sentinel>("cuda-sends-sentinel"),
          sentinel_target<Mistake::flushes_subnormal>("cuda-subnormal-sentinel")};
}

}  // namespace lockstep::planted
