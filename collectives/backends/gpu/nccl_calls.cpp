#include "collectives/backends/gpu/nccl_calls.hpp"

#include <map>

#include <lockstep/detail/arithmetic.hpp>

namespace lockstep::gpu {
namespace {

/// The target supports exactly the types that are listed here.
const std::map<DType, ncclDataType_t> nccl_types{{DType::i8, ncclInt8},
                                                 {DType::u8, ncclUint8},
                                                 {DType::i32, ncclInt32},
                                                 {DType::u32, ncclUint32},
                                                 {DType::i64, ncclInt64},
                                                 {DType::u64, ncclUint64},
                                                 {DType::f16, ncclFloat16},
                                                 {DType::bf16, ncclBfloat16},
                                                 {DType::f32, ncclFloat32},
                                                 {DType::f64, ncclFloat64},
                                                 {DType::f8e4m3, ncclDataType_t(10)},
                                                 {DType::f8e5m2, ncclDataType_t(11)}};
// The fp8 types are given by number, because the headers of NCCL before 2.24 have no names for
// them.
#if NCCL_VERSION_CODE >= 22400
static_assert(ncclFloat8e4m3 == 10 && ncclFloat8e5m2 == 11);
#endif
const std::map<Op, ncclRedOp_t> nccl_ops{{Op::sum, ncclSum},
                                         {Op::prod, ncclProd},
                                         {Op::min, ncclMin},
                                         {Op::max, ncclMax},
                                         {Op::avg, ncclAvg}};

}  // namespace

bool is_nccl_type(DType dtype) { return nccl_types.contains(dtype); }

NcclCalls::NcclCalls(const NcclApi& api) : api_(api) {
  api.bind(reduce_scatter_, "ncclReduceScatter");
  api.bind(all_gather_, "ncclAllGather");
  api.bind(reduce_, "ncclReduce");
  api.bind(broadcast_, "ncclBroadcast");
  api.bind(create_mulsum_, "ncclRedOpCreatePreMulSum");
  api.bind(destroy_op_, "ncclRedOpDestroy");
  api.bind_since(22800, all_to_all_, "ncclAlltoAll");
  api.bind_since(22800, gather_, "ncclGather");
  api.bind_since(22800, scatter_, "ncclScatter");
}

ncclResult_t NcclCalls::enqueue(const Operation& operation, const Place& place) const {
  const Op op = effective_op(operation.collective, operation.op);
  if (op != Op::mulsum) return enqueue_with(nccl_ops.at(op), operation, place);
  ncclRedOp_t made{};
  const ncclResult_t created = visit_type(operation.type.dtype, [&]<class T>(T) {
    T factor = narrow<T>(static_cast<Widened<T>>(mulsum_factor(place.rank)));
    return create_mulsum_(&made, &factor, nccl_types.at(operation.type.dtype),
                          ncclScalarHostImmediate, place.comm);
  });
  if (created != ncclSuccess) return created;
  // A call copies its operator, which may therefore go before the call has started.
  const ncclResult_t result = enqueue_with(made, operation, place);
  return first_failure(result, destroy_op_(made, place.comm));
}

ncclResult_t NcclCalls::enqueue_with(ncclRedOp_t op, const Operation& operation,
                                     const Place& place) const {
  const void* in = operation.input.data();
  void* out = operation.output.data();
  const std::size_t count = operation.count;
  const ncclDataType_t type = nccl_types.at(operation.type.dtype);
  const auto rooted = [&](Rooted function) {
    return function != nullptr
               ? function(in, out, count, type, operation.root, place.comm, place.stream)
               : enqueue_transfers(operation, place);
  };
  switch (operation.collective) {
    case Collective::all_reduce:
      return api_.tested_all_reduce(in, out, count, type, op, place.comm, place.stream);
    case Collective::reduce_scatter:
      return reduce_scatter_(in, out, count, type, op, place.comm, place.stream);
    case Collective::all_gather: return all_gather_(in, out, count, type, place.comm, place.stream);
    case Collective::broadcast: return rooted(broadcast_);
    case Collective::all_to_all:
      return all_to_all_ != nullptr ? all_to_all_(in, out, count, type, place.comm, place.stream)
                                    : enqueue_transfers(operation, place);
    case Collective::reduce:
      return reduce_(in, out, count, type, op, operation.root, place.comm, place.stream);
    case Collective::gather: return rooted(gather_);
    case Collective::scatter: return rooted(scatter_);
    case Collective::send_recv: return enqueue_transfers(operation, place);
  }
  throw std::logic_error("the operation names no collective");
}

/// Makes a collective that only copies of one group of sends and receives. Each chunk of each
/// rank's output is one transfer, from the place that the collective's row gives.
ncclResult_t NcclCalls::enqueue_transfers(const Operation& operation, const Place& place) const {
  const std::size_t count = operation.count;
  if (count == 0) return ncclSuccess;
  const ncclDataType_t type = nccl_types.at(operation.type.dtype);
  const CollectiveInfo& info = info_of(operation.collective);
  const auto offset_of = [&](int chunk) {
    return static_cast<std::size_t>(chunk) * count * size_of(operation.type.dtype);
  };
  ncclResult_t result = api_.group_start();
  for (int peer = 0; peer < place.world; ++peer) {
    // Where an output has a chunk for each rank, each comes from the rank of its number.
    const auto chunk_from = [&](int rank) { return info.output == Chunks::per_rank ? rank : 0; };
    const ChunkSource theirs =
        info.source({peer, chunk_from(place.rank), place.world, operation.root});
    if (theirs.rank == place.rank && has_output(operation.collective, peer, operation.root)) {
      result = first_failure(result, api_.send(&operation.input[offset_of(theirs.chunk)], count,
                                               type, peer, place.comm, place.stream));
    }
    const ChunkSource mine =
        info.source({place.rank, chunk_from(peer), place.world, operation.root});
    if (mine.rank == peer && has_output(operation.collective, place.rank, operation.root)) {
      result = first_failure(result, api_.receive(&operation.output[offset_of(chunk_from(peer))],
                                                  count, type, peer, place.comm, place.stream));
    }
  }
  return first_failure(result, api_.group_end());
}

}  // namespace lockstep::gpu
