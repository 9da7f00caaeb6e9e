#include "collectives/backends/gpu/nccl.hpp"

#include <set>

#include <fmt/core.h>

#include "collectives/backends/gpu/launches.hpp"
#include "collectives/backends/gpu/nccl_buffer.hpp"
#include "collectives/backends/gpu/nccl_calls.hpp"

namespace lockstep::gpu {
namespace {

using Status = Completion::Status;

class NcclCommunicator : public StreamCommunicator {
 public:
  NcclCommunicator(GpuRankContext& context, Capabilities capabilities, const NcclApi& api,
                   NcclSession& session)
      : StreamCommunicator(context, std::move(capabilities)),
        session_(session),
        registered_(api, session) {}

 protected:
  NcclSession& session_;

 private:
  Completion async_failure(bool /*idle*/) override { return session_.async_failure(); }
  void abort() override { session_.abort(); }

  const char* why_no_registration(Registration registration) const override {
    return registered_.why_not(registration);
  }

  Bytes registered_memory(std::size_t bytes, Registration registration) override {
    const Activity::Inside inside(context_.who.activity, "NCCL, registering", seconds_to_set_up);
    return registered_.at_least(bytes, registration);
  }

  RegisteredBuffer registered_;
};

class NcclCollectives final : public NcclCommunicator {
 public:
  NcclCollectives(GpuRankContext& context, Capabilities capabilities, const NcclApi& api,
                  const NcclCalls& calls, NcclSession& session, bool user_function)
      : NcclCommunicator(context, std::move(capabilities), api, session),
        api_(api),
        calls_(calls),
        user_function_(user_function) {}

 private:
  /// What decides whether one of NCCL's algorithms can run a call.
  using Kind = std::tuple<Collective, DType, Op>;

  /// Any algorithm that has the collective at all can run this kind of it.
  static Kind plainest_kind(Collective collective) { return {collective, DType::f32, Op::sum}; }

  static Kind kind_of(const Operation& operation) {
    return reduces(operation.collective)
               ? Kind{operation.collective, operation.type.dtype, operation.op}
               : plainest_kind(operation.collective);
  }

  Completion enqueue(const Operation& operation) override { return submit({&operation, 1}); }

  Completion enqueue_group(std::span<const Operation> operations) override {
    // A user's function may queue work of its own after its calls of NCCL, which a group would
    // delay.
    return user_function_ ? NcclCommunicator::enqueue_group(operations) : submit(operations);
  }

  ncclResult_t call(std::span<const Operation> operations) const {
    const NcclCalls::Place place{session_.get(), context_.stream.get(), rank(), world()};
    if (operations.size() == 1) return calls_.enqueue(operations[0], place);
    ncclResult_t result = api_.group_start();
    for (const Operation& operation : operations)
      result = first_failure(result, calls_.enqueue(operation, place));
    return first_failure(result, api_.group_end());
  }

  /// The operations may differ only in their buffers.
  Completion submit(std::span<const Operation> operations) {
    if (session_.get() == nullptr) return {Status::failed, "the communicator was aborted"};
    const Operation& first = operations[0];
    if (declined_.contains(kind_of(first)) || declined_.contains(plainest_kind(first.collective)))
      return {Status::unsupported};
    // NCCL keeps the text of its last error. A change in that text is the only sign that an NCCL
    // call inside a user's function has failed.
    const auto last_error = [&] { return user_function_ ? api_.last_error(session_.get()) : ""; };
    const std::string error_before = last_error();
    const ncclResult_t result = session_.await_result(call(operations));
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
      return session_.fail(name_of(first.collective).c_str(), result);
    // The algorithm or protocol that the environment forces cannot run this call. NCCL's refusal
    // leaves the communicator unusable, and a new one takes seconds, so refusals are remembered.
    declined_.insert(kind_of(first));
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
    ncclResult_t result = api_.group_start();
    const auto note = [&](ncclResult_t next) { result = first_failure(result, next); };
    for (const auto& [peer, data] : sends) {
      note(api_.send(data.data(), data.size(), ncclUint8, peer, comm, stream));
      sent[static_cast<std::size_t>(peer)] += {data.size(), 1};
    }
    for (const auto& [peer, data] : receives)
      note(api_.receive(data.data(), data.size(), ncclUint8, peer, comm, stream));
    session_.require("a group of transfers", first_failure(result, api_.group_end()));
  }

 private:
  GpuRankContext& context_;
  const NcclApi& api_;
  NcclSession& session_;
};

class NcclSchedule final : public NcclCommunicator {
 public:
  NcclSchedule(GpuRankContext& context, const NcclApi& api, NcclSession& session,
               const Algorithm& algorithm, std::unique_ptr<Transport> transport)
      : NcclCommunicator(context, nccl_schedule_capabilities(algorithm), api, session),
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
    const int code = api_.version;
    return fmt::format("NCCL {}.{}.{}", code / 10'000, code / 100 % 100, code % 100);
  }

  Capabilities capabilities() const override {
    Capabilities all{
        .on_gpu = true, .registers = true, .allowed_error = {.prescales_average = true}};
    const bool has_fp8 = api_.version >= 22400 && attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
    std::erase_if(all.types, [&](const NamedType& type) {
      const bool is_fp8 = is_float(type.dtype) && size_of(type.dtype) == 1;
      return !is_nccl_type(type.dtype) || (is_fp8 && !has_fp8);
    });
    if (user_function_) {
      // A function cannot ask NCCL what an operator that the caller has made means.
      all.collectives = {Collective::all_reduce};
    } else {
      all.ops.push_back(Op::mulsum);
    }
    return all;
  }

  void connect(GpuRankContext& context, bool blocking) override {
    context_ = &context;
    // A user's function expects its own NCCL calls to be on the stream when they return.
    session_.emplace(api_, context, blocking || user_function_);
  }

  std::unique_ptr<Communicator> collectives() override {
    user_function_ ? session_->try_all_reduce() : session_->try_transfers(1);
    return std::make_unique<NcclCollectives>(*context_, capabilities(), api_, calls_, *session_,
                                             user_function_);
  }

  std::unique_ptr<Communicator> schedule(const Algorithm& algorithm) override {
    // NCCL connects two ranks in the first group that joins them, and both must then group their
    // transfers alike. A sound schedule need not, so all pairs are connected first.
    session_->try_transfers(context_->who.world);
    return std::make_unique<NcclSchedule>(*context_, api_, *session_, algorithm, transport());
  }

  std::unique_ptr<Transport> transport() override {
    return std::make_unique<NcclTransport>(*context_, api_, *session_);
  }

 private:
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
