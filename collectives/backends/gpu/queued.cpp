#include "collectives/backends/gpu/queued.hpp"

#include <thread>
#include <utility>

#include <fmt/core.h>

namespace lockstep::gpu {
namespace {

using Status = Completion::Status;

/// A library may load its kernels or connect inside any call.
constexpr double seconds_to_enqueue = 30;

std::size_t larger_buffer(const Operation& operation) {
  return std::max(operation.input.size(), operation.output.size());
}

/// Copies of a call's buffers, twice as large in all as the L2 cache, so that no call finds its
/// data there. Buffers that are larger need none.
class Rotation {
 public:
  Rotation(const Operation& own, Reserve& reserve, Stream& stream) : own_(own) {
    const auto padded = [](std::size_t bytes) { return (bytes / 256 + 1) * 256; };
    const std::byte* start = std::min<const std::byte*>(own.input.data(), own.output.data());
    input_at_ = own.in_place ? static_cast<std::size_t>(own.input.data() - start) : 0;
    output_at_ = own.in_place ? static_cast<std::size_t>(own.output.data() - start)
                              : padded(own.input.size());
    stride_ = padded(std::max(input_at_ + own.input.size(), output_at_ + own.output.size()));
    const auto cache = static_cast<std::size_t>(attribute(cudaDevAttrL2CacheSize));
    if (stride_ >= 2 * cache) return;
    pool_ = reserve.at_least(6 * cache, stream).first((2 * cache / stride_ + 2) * stride_);
    stream.copy(pool_.subspan(output_at_, own.output.size()), own.output);
    stream.copy(pool_.subspan(input_at_, own.input.size()), own.input);
    stream.spread(pool_, stride_);
  }

  Operation operator[](std::size_t call) const {
    Operation turn = own_;
    if (pool_.empty()) return turn;
    const Bytes slot = pool_.subspan(call * stride_ % pool_.size());
    turn.input = slot.subspan(input_at_, own_.input.size());
    turn.output = slot.subspan(output_at_, own_.output.size());
    return turn;
  }

 private:
  const Operation& own_;
  std::size_t input_at_ = 0;
  std::size_t output_at_ = 0;
  std::size_t stride_ = 0;
  Bytes pool_;
};

class Wrapper final : public Queued {
 public:
  Wrapper(GpuRankContext& context, std::unique_ptr<Communicator> queuing)
      : Queued(context, queuing->capabilities()), queuing_(std::move(queuing)) {}

 private:
  Completion enqueue(const Operation& operation) override {
    if (std::exchange(started_, true)) return queuing_->run(operation);
    const Activity::Inside inside(context_.who.activity, "the first call", seconds_to_set_up);
    return queuing_->run(operation);
  }

  std::unique_ptr<Communicator> queuing_;
  bool started_ = false;
};

}  // namespace

Queued::Queued(GpuRankContext& context, Capabilities capabilities)
    : Communicator(context.who.rank, context.who.world),
      context_(context),
      capabilities_(std::move(capabilities)) {}

Completion Queued::execute(const Operation& operation) {
  const double limits = context_.limits(larger_buffer(operation));
  const Activity::Inside inside(context_.who.activity, "a call on the GPU",
                                limits + seconds_to_enqueue);
  context_.stream.select();
  if (operation.ready) context_.stream.wait_for(*static_cast<const Event*>(operation.ready.get()));
  Completion queued = enqueue(operation);
  if (queued.status != Status::done) return queued;
  Completion ended = await(limits);
  return ended.broke() ? std::move(ended) : std::move(queued);
}

Completion Queued::execute_in(const Loop& loop, const Operation& operation) {
  const double limits = context_.limits(larger_buffer(operation), loop.calls + 1);
  const Activity::Inside inside(context_.who.activity, "calls on the GPU",
                                limits + seconds_to_enqueue);
  Stream& stream = context_.stream;
  const std::size_t marks = loop.laps != nullptr ? loop.calls + 1 : 2;
  while (events_.size() < marks) events_.emplace_back(true);
  const Rotation rotation(operation, rotation_, stream);
  // The first call is not timed. It waits for the latest rank.
  for (std::size_t call = 0; call <= loop.calls; ++call) {
    if (Completion queued = enqueue(rotation[call]); queued.status != Status::done) return queued;
    if (call == loop.calls || call + 1 < marks) stream.record(events_[std::min(call, marks - 1)]);
  }
  // So that what is checked is what was timed.
  if (const Bytes last = rotation[loop.calls].output; last.data() != operation.output.data())
    stream.copy(operation.output, last);
  Completion ended = await(limits);
  if (ended.broke()) return ended;
  for (std::size_t call = 0; loop.laps != nullptr && call < loop.calls; ++call)
    loop.laps->push_back(events_[call + 1].seconds_since(events_[call]));
  return {.seconds = events_[marks - 1].seconds_since(events_[0])};
}

Completion Queued::await(double seconds) {
  for (const Stopwatch watch;; std::this_thread::yield()) {
    const cudaError_t state = cudaStreamQuery(context_.stream.get());
    if (state != cudaSuccess && state != cudaErrorNotReady) {
      const bool stray = state == cudaErrorIllegalAddress || state == cudaErrorMisalignedAddress;
      return {.status = stray ? Status::faulted : Status::failed,
              .error = fmt::format("failed on the GPU: {}", cudaGetErrorString(state)),
              .error_kind = cudaGetErrorString(state)};
    }
    Completion found = trouble(state == cudaSuccess);
    if (!found.broke() && state == cudaSuccess) return found;
    // A kernel's own bound on waiting says more, so it gets a second's start.
    if (!found.broke() && watch.seconds() > seconds + 1) {
      found = {.status = Status::timed_out,
               .error = fmt::format("never finished: its stream was busy for {:.3g} s", seconds)};
    }
    if (!found.broke()) continue;
    abort();
    return found;
  }
}

std::unique_ptr<Communicator> on_stream(GpuRankContext& context,
                                        std::unique_ptr<Communicator> queuing) {
  return std::make_unique<Wrapper>(context, std::move(queuing));
}

}  // namespace lockstep::gpu
