#pragma once

#include "collectives/backends/gpu/nccl_session.hpp"

namespace lockstep::gpu {

/// Whether NCCL has such a type, in any release.
bool is_nccl_type(DType dtype);

/// Makes each collective of the calls that nccl-tests makes for it.
class NcclCalls {
 public:
  /// `api` must outlive this object.
  explicit NcclCalls(const NcclApi& api);

  /// Where a call is made: on which communicator and stream, and by which of how many ranks.
  struct Place {
    ncclComm_t comm;
    cudaStream_t stream;
    int rank;
    int world;
  };

  ncclResult_t enqueue(const Operation& operation, const Place& place) const;

 private:
  // These are spelt out, because the headers of NCCL before 2.28 lack them.
  using AllToAll = ncclResult_t (*)(const void*, void*, std::size_t, ncclDataType_t, ncclComm_t,
                                    cudaStream_t);
  using Rooted = decltype(&ncclBroadcast);

  ncclResult_t enqueue_with(ncclRedOp_t op, const Operation& operation, const Place& place) const;
  ncclResult_t enqueue_transfers(const Operation& operation, const Place& place) const;

  const NcclApi& api_;
  decltype(&ncclReduceScatter) reduce_scatter_ = nullptr;
  decltype(&ncclAllGather) all_gather_ = nullptr;
  decltype(&ncclReduce) reduce_ = nullptr;
  Rooted broadcast_ = nullptr;
  decltype(&ncclRedOpCreatePreMulSum) create_mulsum_ = nullptr;
  decltype(&ncclRedOpDestroy) destroy_op_ = nullptr;
  // These three are null if the library lacks them.
  AllToAll all_to_all_ = nullptr;
  Rooted gather_ = nullptr;
  Rooted scatter_ = nullptr;
};

}  // namespace lockstep::gpu
