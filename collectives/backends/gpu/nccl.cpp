#include "collectives/backends/gpu/nccl.hpp"

#include <map>
#include <set>

#include <fmt/core.h>

#include "collectives/backends/gpu/launches.hpp"
#include "collectives/backends/gpu/nccl_session.hpp"

namespace lockstep::gpu {
namespace {

using Status = Completion::Status;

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

/// NCCL's function for each collective.
class NcclCalls {
 public:
  explicit NcclCalls(const NcclApi& api) : all_reduce_(api.all_reduce) {
    api.bind(reduce_scatter_, "ncclReduceScatter");
    api.bind(all_gather_, "ncclAllGather");
    api.bind(broadcast_, "ncclBroadcast");
  }

  ncclResult_t enqueue(const Operation& operation, ncclComm_t comm, cudaStream_t stream) const {
    const void* in = operation.input.data();
    void* out = operation.output.data();
    const std::size_t count = operation.count;
    const ncclDataType_t type = nccl_types.at(operation.type.dtype);
    switch (operation.collective) {
      case Collective::all_reduce:
        return all_reduce_(in, out, count, type, nccl_ops.at(operation.op), comm, stream);
      case Collective::reduce_scatter:
        return reduce_scatter_(in, out, count, type, nccl_ops.at(operation.op), comm, stream);
      case Collective::all_gather: return all_gather_(in, out, count, type, comm, stream);
      case Collective::broadcast:
        return broadcast_(in, out, count, type, operation.root, comm, stream);
      default: break;
    }
    throw std::logic_error("the operation names no collective");
  }

 private:
  decltype(&ncclAllReduce) all_reduce_;
  decltype(&ncclReduceScatter) reduce_scatter_ = nullptr;
  decltype(&ncclAllGather) all_gather_ = nullptr;
  decltype(&ncclBroadcast) broadcast_ = nullptr;
};

class NcclCommunicator : public StreamCommunicator {
 public:
  NcclCommunicator(GpuRankContext& context, Capabilities capabilities, NcclSession& session)
      : StreamCommunicator(context, std::move(capabilities)), session_(session) {}

 protected:
  NcclSession& session_;

 private:
  Completion async_failure(bool /*idle*/) override { return session_.async_failure(); }
  void abort() override { session_.abort(); }
};

class NcclCollectives final : public NcclCommunicator {
 public:
  NcclCollectives(GpuRankContext& context, Capabilities capabilities, const NcclApi& api,
                  const NcclCalls& calls, NcclSession& session, bool user_function)
      : NcclCommunicator(context, std::move(capabilities), session),
        api_(api),
        calls_(calls),
        user_function_(user_function) {}

 private:
  using Kind = std::tuple<Collective, DType, Op>;

  Completion enqueue(const Operation& operation) override {
    if (session_.get() == nullptr) return {Status::failed, "the communicator was aborted"};
    // Refusals are remembered. Only in an all-reduce do NCCL's algorithms support some types and
    // operators but not others, so only there are those part of the key.
    const Kind kind = operation.collective == Collective::all_reduce
                          ? Kind{operation.collective, operation.type.dtype, operation.op}
                          : Kind{operation.collective, {}, {}};
    if (declined_.contains(kind)) return {Status::unsupported};
    // NCCL keeps the text of its last error. A change in that text is the only sign that an NCCL
    // call inside a user's function has failed.
    const auto last_error = [&] { return user_function_ ? api_.last_error(session_.get()) : ""; };
    const std::string error_before = last_error();
    const ncclResult_t result =
        session_.await_result(calls_.enqueue(operation, session_.get(), context_.stream.get()));
    const bool raised = error_before != last_error();
    if (result == ncclSuccess && raised) {
      return {.protocol_errors = {
                  {.cause = Cause::nccl_error_dropped,
                   .message = fmt::format("returned success after NCCL reported: {}", last_error()),
                   .warning = true}}};
    }
    if (result == ncclSuccess) return {};
    if (result == ncclInvalidArgument && user_function_ && !raised) return {Status::unsupported};
    if (result != ncclInvalidUsage || !forced_)
      return session_.fail(name_of(operation.collective).c_str(), result);
    // The algorithm or protocol that the environment forces does not have this collective. NCCL's
    // refusal leaves the communicator unusable, so a new one is needed.
    declined_.insert(kind);
    session_.abort();
    session_.connect();
    return {Status::unsupported};
  }

  const NcclApi& api_;
  const NcclCalls& calls_;
  bool user_function_;
  bool forced_ = std::getenv("NCCL_ALGO") != nullptr || std::getenv("NCCL_PROTO") != nullptr;
  std::set<Kind> declined_;
};

/// A transport over ncclSend and ncclRecv. Each exchange is one NCCL group, so that its transfers
/// make progress together.
class NcclTransport final : public Transport {
 public:
  NcclTransport(GpuRankContext& context, const NcclApi& api, NcclSession& session)
      : context_(context), api_(api), session_(session) {}

  int rank() const override { return context_.who.rank; }
  int world() const override { return context_.who.world; }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives,
                Traffic& sent) override {
    ncclComm_t comm = session_.get();
    if (comm == nullptr) throw EnvironmentError("the communicator was aborted");
    cudaStream_t stream = context_.stream.get();
    ncclResult_t first_error = api_.group_start();
    const auto note = [&](ncclResult_t result) {
      if (first_error == ncclSuccess || first_error == ncclInProgress) first_error = result;
    };
    for (const auto& [peer, data] : sends) {
      note(api_.send(data.data(), data.size(), ncclUint8, peer, comm, stream));
      sent[static_cast<std::size_t>(peer)] += {data.size(), 1};
    }
    for (const auto& [peer, data] : receives)
      note(api_.receive(data.data(), data.size(), ncclUint8, peer, comm, stream));
    note(api_.group_end());
    if (const ncclResult_t result = session_.await_result(first_error); result != ncclSuccess)
      throw EnvironmentError(session_.fail("a group of transfers", result).error);
  }

 private:
  GpuRankContext& context_;
  const NcclApi& api_;
  NcclSession& session_;
};

class NcclSchedule final : public NcclCommunicator {
 public:
  NcclSchedule(GpuRankContext& context, NcclSession& session, const Algorithm& algorithm,
               std::unique_ptr<Transport> transport)
      : NcclCommunicator(context, nccl_schedule_capabilities(algorithm), session),
        executor_(algorithm, std::move(transport), false, context.stream) {}

 private:
  Completion enqueue(const Operation& operation) override { return executor_.run(operation); }

  Executor executor_;
};

class LoadedNccl final : public Nccl {
 public:
  LoadedNccl(const std::string& path, const std::string& function)
      : api_(path, function), user_function_(!function.empty()) {}

  std::string version() const override {
    const int code = version_code();
    return fmt::format("NCCL {}.{}.{}", code / 10'000, code / 100 % 100, code % 100);
  }

  Capabilities capabilities() const override {
    Capabilities all{.on_gpu = true, .allowed_error = {.prescales_average = true}};
    const bool has_fp8 =
        version_code() >= 22400 && attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
    std::erase_if(all.types, [&](const NamedType& type) {
      const bool is_fp8 = is_float(type.dtype) && size_of(type.dtype) == 1;
      return !nccl_types.contains(type.dtype) || (is_fp8 && !has_fp8);
    });
    if (user_function_) all.collectives = {Collective::all_reduce};
    return all;
  }

  void connect(GpuRankContext& context, bool blocking) override {
    context_ = &context;
    // A user's function expects its own NCCL calls to be on the stream when they return.
    session_.emplace(api_, context, blocking || user_function_);
  }

  std::unique_ptr<Communicator> collectives() override {
    return std::make_unique<NcclCollectives>(*context_, capabilities(), api_, calls_, *session_,
                                             user_function_);
  }

  std::unique_ptr<Communicator> schedule(const Algorithm& algorithm) override {
    return std::make_unique<NcclSchedule>(*context_, *session_, algorithm, transport());
  }

  std::unique_ptr<Transport> transport() override {
    return std::make_unique<NcclTransport>(*context_, api_, *session_);
  }

 private:
  int version_code() const {
    int code = 0;
    api_.get_version(&code);
    return code;
  }

  NcclApi api_;
  NcclCalls calls_{api_};
  bool user_function_;
  GpuRankContext* context_ = nullptr;
  std::optional<NcclSession> session_;
};

}  // namespace

std::unique_ptr<Nccl> load_nccl(const std::string& path, const std::string& function) {
  return std::make_unique<LoadedNccl>(path, function);
}

}  // namespace lockstep::gpu
