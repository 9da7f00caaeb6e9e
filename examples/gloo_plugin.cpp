// A plug-in that puts Gloo under test, over TCP on the loopback interface. It provides the targets
// gloo, gloo-legacy-ring and gloo-legacy-bcube.

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/allreduce_bcube.h>
#include <gloo/allreduce_ring.h>
#include <gloo/barrier.h>
#include <gloo/broadcast.h>
#include <gloo/math.h>
#include <gloo/transport/context.h>
#include <gloo/transport/tcp/device.h>
#include <lockstep/plugin.h>
#include <sched.h>

#include <array>
#include <climits>
#include <cstring>

namespace {

/// A Gloo context whose pairs find each other through Lockstep's bootstrap.
class Context final : public gloo::Context {
 public:
  explicit Context(const lockstep_bootstrap& bootstrap)
      : gloo::Context(bootstrap.rank, bootstrap.world) {
    // Gloo's event thread spins while a pair is locked, so with more ranks than cores it must not
    // preempt the thread that holds the lock. It inherits SCHED_BATCH from this thread, and a batch
    // thread does not preempt others when it wakes.
    const sched_param no_priority{};
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
    device_ = gloo::transport::tcp::CreateDevice("127.0.0.1");
    transportContext_ = device_->createContext(rank, size);
    transportContext_->setTimeout(std::chrono::hours(1));  // Lockstep has a watchdog of its own.

    struct Address {
      std::size_t length;
      std::array<char, gloo::transport::Address::kMaxByteSize> bytes;
    };
    const auto world = static_cast<std::size_t>(size);
    std::vector<Address> mine(world);
    std::vector<Address> all(world * world);
    for (int peer = 0; peer < size; ++peer) {
      if (peer == rank) continue;
      const std::vector<char> bytes = transportContext_->createPair(peer)->address().bytes();
      Address& address = mine[static_cast<std::size_t>(peer)];
      address.length = bytes.size();
      std::copy(bytes.begin(), bytes.end(), address.bytes.begin());
    }
    if (bootstrap.all_gather(&bootstrap, mine.data(), all.data(), world * sizeof(Address)) !=
        LOCKSTEP_OK) {
      throw std::runtime_error("the bootstrap failed");
    }
    for (int peer = 0; peer < size; ++peer) {
      const Address& theirs =
          all[static_cast<std::size_t>(peer) * world + static_cast<std::size_t>(rank)];
      if (peer != rank)
        getPair(peer)->connect({theirs.bytes.data(), theirs.bytes.data() + theirs.length});
    }
  }
};

using Shared = std::shared_ptr<gloo::Context>;

thread_local std::string error;

/// Turns an exception into an error code, because no exception may cross the C interface.
template <class Work>
int guarded(Work work) noexcept {
  try {
    work();
    return LOCKSTEP_OK;
  } catch (const std::exception& thrown) {
    error = thrown.what();
    return LOCKSTEP_FAILED;
  }
}

template <class Visitor>
void visit(int dtype, Visitor visitor) {
  switch (dtype) {
    case LOCKSTEP_I8: return visitor(std::int8_t{});
    case LOCKSTEP_U8: return visitor(std::uint8_t{});
    case LOCKSTEP_I32: return visitor(std::int32_t{});
    case LOCKSTEP_I64: return visitor(std::int64_t{});
    case LOCKSTEP_U64: return visitor(std::uint64_t{});
    case LOCKSTEP_F16: return visitor(gloo::float16{});
    case LOCKSTEP_F32: return visitor(float{});
    default: return visitor(double{});
  }
}

template <class T>
void current(const Shared& context, const lockstep_call& call) {
  T* input = static_cast<T*>(const_cast<void*>(call.input));
  T* output = static_cast<T*>(call.output);
  if (call.collective == LOCKSTEP_ALL_REDUCE) {
    using Function = void (*)(void*, const void*, const void*, std::size_t);
    const std::array<Function, 4> functions{gloo::sum<T>, gloo::product<T>, gloo::min<T>,
                                            gloo::max<T>};
    gloo::AllreduceOptions options(context);
    if (call.in_place == 0) options.setInput(input, call.count);
    options.setOutput(output, call.count);
    options.setReduceFunction(functions.at(static_cast<std::size_t>(call.op)));
    gloo::allreduce(options);
  } else if (call.collective == LOCKSTEP_ALL_GATHER) {
    gloo::AllgatherOptions options(context);
    if (call.in_place == 0) options.setInput(input, call.count);
    options.setOutput(output, call.count * static_cast<std::size_t>(context->size));
    gloo::allgather(options);
  } else {
    gloo::BroadcastOptions options(context);
    if (call.in_place == 0 && context->rank == call.root) options.setInput(input, call.count);
    options.setOutput(output, call.count);
    options.setRoot(call.root);
    gloo::broadcast(options);
  }
}

/// Runs one of Gloo's legacy algorithm classes. They work only in place, and each object is bound
/// to one buffer.
template <template <class> class Algorithm, class T>
void legacy(const Shared& context, const lockstep_call& call) {
  using Function = gloo::ReductionFunction<T>;
  const std::array functions{Function::sum, Function::product, Function::min, Function::max};
  std::memmove(call.output, call.input, call.count * sizeof(T));
  Algorithm<T> algorithm(context, {static_cast<T*>(call.output)}, static_cast<int>(call.count),
                         functions.at(static_cast<std::size_t>(call.op)));
  algorithm.run();
  // The object must outlive its transfers but does not wait for them, so a barrier does that.
  gloo::BarrierOptions options(context);
  gloo::barrier(options);
}

/// Calls `work` with a value of the call's element type. It skips empty calls, as Gloo's own
/// callers do, because Gloo asserts that the count is not zero.
template <class Work>
int run_typed(void* state, const lockstep_call* call, Work work) {
  return guarded([&] {
    if (call->count > 0)
      visit(call->dtype, [&](auto value) { work(*static_cast<Shared*>(state), value); });
  });
}

int run_current(void* state, const lockstep_call* call) {
  return run_typed(state, call,
                   [&]<class T>(const Shared& context, T) { current<T>(context, *call); });
}

template <template <class> class Algorithm>
int run_legacy(void* state, const lockstep_call* call) {
  return run_typed(state, call, [&]<class T>(const Shared& context, T) {
    legacy<Algorithm, T>(context, *call);
  });
}

constexpr lockstep_target target(const char* name, std::uint32_t collectives,
                                 int (*run)(void*, const lockstep_call*)) {
  return {.version = LOCKSTEP_PLUGIN_VERSION,
          .name = name,
          .collectives = collectives,
          .dtypes = LOCKSTEP_BIT(LOCKSTEP_I8) | LOCKSTEP_BIT(LOCKSTEP_U8) |
                    LOCKSTEP_BIT(LOCKSTEP_I32) | LOCKSTEP_BIT(LOCKSTEP_I64) |
                    LOCKSTEP_BIT(LOCKSTEP_U64) | LOCKSTEP_BIT(LOCKSTEP_F16) |
                    LOCKSTEP_BIT(LOCKSTEP_F32) | LOCKSTEP_BIT(LOCKSTEP_F64),
          .ops = LOCKSTEP_BIT(LOCKSTEP_SUM) | LOCKSTEP_BIT(LOCKSTEP_PROD) |
                 LOCKSTEP_BIT(LOCKSTEP_MIN) | LOCKSTEP_BIT(LOCKSTEP_MAX),
          .memory = LOCKSTEP_HOST_MEMORY,
          .most_world = 128,
          .most_count = INT_MAX,
          .create =
              [](const lockstep_bootstrap* bootstrap, void** state) {
                return guarded([&] { *state = new Shared(std::make_shared<Context>(*bootstrap)); });
              },
          .run = run,
          .destroy = [](void* state) { delete static_cast<Shared*>(state); },
          .last_error = [] { return error.c_str(); }};
}

}  // namespace

const lockstep_target* const* lockstep_plugin_targets() {
  constexpr std::uint32_t all_reduce = LOCKSTEP_BIT(LOCKSTEP_ALL_REDUCE);
  static constexpr std::array targets{
      target("gloo",
             all_reduce | LOCKSTEP_BIT(LOCKSTEP_ALL_GATHER) | LOCKSTEP_BIT(LOCKSTEP_BROADCAST),
             run_current),
      target("gloo-legacy-ring", all_reduce, run_legacy<gloo::AllreduceRing>),
      target("gloo-legacy-bcube", all_reduce, run_legacy<gloo::AllreduceBcube>)};
  static constexpr std::array<const lockstep_target*, 4> list{&targets[0], &targets[1], &targets[2],
                                                              nullptr};
  return list.data();
}
