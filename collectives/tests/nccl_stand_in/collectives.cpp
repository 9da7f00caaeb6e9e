// The stand-in's collectives, sends and receives.

#include <algorithm>
#include <cstring>
#include <optional>

#include <lockstep/detail/arithmetic.hpp>

#include "collectives/tests/nccl_stand_in/stand_in.hpp"

namespace stand_in {
namespace {

using Inputs = std::vector<std::string>;
using Finish = std::function<void(const Inputs&, char* output)>;

std::size_t bytes_of(std::size_t count, ncclDataType_t type) {
  return count * size_of(dtype_of(type));
}

struct Arguments {
  const char* name;
  const void* input;
  void* output;
  std::size_t count;
  ncclDataType_t type;
  ncclComm* comm;
  cudaStream_t stream;

  std::size_t chunk_bytes() const { return bytes_of(count, type); }
  std::size_t world() const { return static_cast<std::size_t>(comm->world); }
};

/// Queues a collective that gathers every rank's input, from which `finish` makes the output.
/// `prepare` may first change this rank's input.
ncclResult_t collective(const Arguments& call, std::size_t input_bytes, std::size_t output_bytes,
                        bool has_algorithm, const Finish& finish,
                        const std::function<void(char*)>& prepare = {}) {
  if (call.count == 0) return is_usable(call.comm) ? ncclSuccess : ncclInvalidArgument;
  ncclComm* comm = call.comm;
  const bool fails = setting("STAND_IN_FAILS_AT") == std::to_string(call.count);
  const auto step = [=](const std::vector<Transfer>& copies) {
    if (prepare) prepare(copies[0].data);
    Inputs inputs(call.world(), std::string(input_bytes, 0));
    std::vector<Transfer> transfers;
    for (int peer = 0; std::string & theirs : inputs) {
      transfers.push_back({true, peer, copies[0].data, input_bytes});
      transfers.push_back({false, peer++, theirs.data(), input_bytes});
    }
    if (fails) comm->state = ncclRemoteError;
    if (complete(*comm, transfers) && output_bytes > 0) finish(inputs, copies[1].data);
  };
  return add_to_group(comm, call.stream,
                      {call.name,
                       {true, 0, bytes_at(call.input), input_bytes},
                       {false, 0, bytes_at(call.output), output_bytes},
                       has_algorithm || comm->world == 1,
                       step});
}

/// Tree has only an all-reduce. NVLS has no rooted collective, and reduces only with some types and
/// operators.
bool has_algorithm(std::string_view name, ncclDataType_t type = ncclInt32,
                   ncclRedOp_t op = ncclSum) {
  if (setting("NCCL_ALGO") == "Tree") return name == "ncclAllReduce";
  if (setting("NCCL_ALGO") != "NVLS") return true;
  if (name == "ncclBroadcast" || name == "ncclReduce" || bytes_of(1, type) == 1) return false;
  const bool compares = op == ncclMin || op == ncclMax;
  return op == ncclSum || (compares && type != ncclFloat32 && type != ncclFloat64);
}

/// From 2.19 to 2.29.3, the kernel that scales the input of a single rank gives each block the
/// rounded-down share of the elements, so it can leave the last few unwritten.
std::size_t written_by_one_rank(std::size_t count, ncclDataType_t type) {
  if (count == 0 || version() < 21900 || version() > 22903) return count;
  const std::size_t blocks = std::min<std::size_t>((bytes_of(count, type) + 16383) / 16384, 32);
  const std::size_t pack = 16 / bytes_of(1, type);
  return std::min(count, (count / blocks + pack - 1) / pack * pack * blocks);
}

/// Reduces as NCCL's ring does, which rounds after each step.
template <class T>
void reduce(const Inputs& inputs, std::size_t first, std::span<T> output, lockstep::Op op,
            int divisor) {
  using namespace lockstep;
  const auto operand = [&](std::size_t rank, std::size_t i) {
    return reinterpret_cast<const T*>(inputs[rank % inputs.size()].data())[first + i];
  };
  for (std::size_t i = 0; i < output.size(); ++i) {
    const std::size_t start = i * inputs.size() / output.size();
    T sum = operand(start, i);
    for (std::size_t k = 1; k < inputs.size(); ++k)
      sum = narrow<T>(combine(op, widen(sum), widen(operand(start + k, i))));
    output[i] = narrow<T>(divided(widen(sum), divisor));
  }
}

/// The input has `chunks` chunks, and the output is the reduction of `own_chunk`, if there is one.
ncclResult_t reduction(const Arguments& call, ncclRedOp_t which, std::size_t chunks,
                       std::optional<std::size_t> own_chunk) {
  using namespace lockstep;
  const int world = call.comm->world;
  const auto made = call.comm->operators.find(which);
  const bool is_made = made != call.comm->operators.end();
  if (which >= ncclNumOps && (!is_made || made->second.first != call.type))
    return reject(ncclInvalidArgument, "the operator is unknown, or is for another type");
  const Op op =
      is_made ? Op::sum : std::array{Op::sum, Op::prod, Op::max, Op::min, Op::sum}.at(which);
  return visit_type(dtype_of(call.type), [&]<class T>(T) {
    // An average of floating-point values scales each input first.
    std::optional<T> factor;
    if (is_made)
      std::memcpy(static_cast<void*>(&factor.emplace()), &made->second.second, sizeof(T));
    if (which == ncclAvg && !std::is_integral_v<T>)
      factor = narrow<T>(divided(Widened<T>{1}, world));
    const int divisor = which == ncclAvg && !factor ? world : 1;
    const std::size_t count = call.count;
    const std::size_t written =
        !own_chunk ? 0 : (factor && world == 1 ? written_by_one_rank(count, call.type) : count);
    const auto scale = [=](char* input) {
      for (T& value : std::span(reinterpret_cast<T*>(input), factor ? chunks * count : 0))
        value = narrow<T>(combine<Op::prod>(widen(value), widen(*factor)));
    };
    const auto finish = [=](const Inputs& all, char* to) {
      reduce(all, *own_chunk * count, std::span(reinterpret_cast<T*>(to), written), op, divisor);
    };
    return collective(call, chunks * call.chunk_bytes(), written * sizeof(T),
                      has_algorithm(call.name, call.type, which), finish, scale);
  });
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

ncclResult_t ncclSend(const void* data, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return add_to_group(comm, stream, Transfer{true, peer, bytes_at(data), bytes_of(count, type)});
}

ncclResult_t ncclRecv(void* data, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return add_to_group(comm, stream, Transfer{false, peer, bytes_at(data), bytes_of(count, type)});
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  // A caller that never destroys its operators soon meets this limit.
  constexpr std::size_t max_operators = 8;
  if (!is_usable(comm) || residence != ncclScalarHostImmediate ||
      comm->operators.size() == max_operators) {
    return ncclInvalidArgument;
  }
  int number = ncclNumOps;
  while (comm->operators.contains(number)) ++number;
  comm->operators[number].first = type;
  std::memcpy(&comm->operators[number].second, scalar, bytes_of(1, type));
  *op = static_cast<ncclRedOp_t>(number);
  return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  return comm->operators.erase(op) == 1 ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclAllReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return reduction({__func__, in, out, count, type, comm, stream}, op, 1, 0);
}

ncclResult_t ncclReduceScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  const Arguments call{__func__, in, out, count, type, comm, stream};
  return reduction(call, op, call.world(), comm->rank);
}

ncclResult_t ncclReduce(const void* in, void* out, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return reduction({__func__, in, out, count, type, comm, stream}, op, 1,
                   comm->rank == root ? std::optional<std::size_t>(0) : std::nullopt);
}

ncclResult_t ncclAllGather(const void* in, void* out, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  const Arguments call{__func__, in, out, count, type, comm, stream};
  const std::size_t bytes = call.chunk_bytes();
  return collective(call, bytes, bytes * call.world(), has_algorithm(call.name),
                    [=](const Inputs& all, char* to) {
                      for (std::size_t rank = 0; rank < all.size(); ++rank)
                        all[rank].copy(to + rank * bytes, bytes);
                    });
}

ncclResult_t ncclBroadcast(const void* in, void* out, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  const Arguments call{__func__, in, out, count, type, comm, stream};
  const std::size_t bytes = call.chunk_bytes();
  return collective(call, bytes, bytes, has_algorithm(call.name), [=](const Inputs& all, char* to) {
    all[static_cast<std::size_t>(root)].copy(to, bytes);
  });
}

// The next three need no algorithm, since NCCL makes them of sends and receives. They are declared
// here because older headers lack them.

extern "C" ncclResult_t ncclAlltoAll(const void* in, void* out, size_t count, ncclDataType_t type,
                                     ncclComm_t comm, cudaStream_t stream) {
  exists_since(22800);
  if (count > 0 && in == out && comm->world > 1)
    return reject(ncclInvalidUsage, "all-to-all has no in-place form");
  const Arguments call{__func__, in, out, count, type, comm, stream};
  const std::size_t bytes = call.chunk_bytes();
  const std::size_t own = bytes * static_cast<std::size_t>(comm->rank);
  return collective(call, bytes * call.world(), bytes * call.world(), true,
                    [=](const Inputs& all, char* to) {
                      for (std::size_t rank = 0; rank < all.size(); ++rank)
                        all[rank].copy(to + rank * bytes, bytes, own);
                    });
}

extern "C" ncclResult_t ncclGather(const void* in, void* out, size_t count, ncclDataType_t type,
                                   int root, ncclComm_t comm, cudaStream_t stream) {
  exists_since(22800);
  const Arguments call{__func__, in, out, count, type, comm, stream};
  const std::size_t bytes = call.chunk_bytes();
  return collective(call, bytes, comm->rank == root ? bytes * call.world() : 0, true,
                    [=](const Inputs& all, char* to) {
                      for (std::size_t rank = 0; rank < all.size(); ++rank)
                        all[rank].copy(to + rank * bytes, bytes);
                    });
}

extern "C" ncclResult_t ncclScatter(const void* in, void* out, size_t count, ncclDataType_t type,
                                    int root, ncclComm_t comm, cudaStream_t stream) {
  exists_since(22800);
  const Arguments call{__func__, in, out, count, type, comm, stream};
  const std::size_t bytes = call.chunk_bytes();
  const std::size_t own = bytes * static_cast<std::size_t>(comm->rank);
  return collective(call, bytes * call.world(), bytes, true, [=](const Inputs& all, char* to) {
    all[static_cast<std::size_t>(root)].copy(to, bytes, own);
  });
}
