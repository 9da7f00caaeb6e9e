#include "collectives/schedules/executor.hpp"

#include <fmt/core.h>

namespace lockstep {

Capabilities schedule_capabilities(const Algorithm& algorithm, bool splits) {
  // An algorithm that supports only some worlds may not support the parts of a split one.
  Capabilities capabilities{.exchanges_in_place = algorithm.exchanges_in_place,
                            .splits = splits && !algorithm.supports_world,
                            .repeatable = true,
                            .allowed_error = {.exact_arithmetic = true},
                            .algorithm = algorithm.built_in ? algorithm.name : ""};
  std::erase_if(capabilities.collectives,
                [&](Collective collective) { return !algorithm.emitter(collective); });
  capabilities.ops.push_back(Op::mulsum);
  return capabilities;
}

Executor::Executor(Algorithm algorithm, std::unique_ptr<Transport> transport, bool splits,
                   Memory& memory)
    : Communicator(transport->rank(), transport->world()),
      algorithm_(std::move(algorithm)),
      transport_(std::move(transport)),
      capabilities_(schedule_capabilities(algorithm_, splits)),
      memory_(memory) {}

std::unique_ptr<Communicator> Executor::split(int colour, int key) {
  if (!capabilities_.splits) return Communicator::split(colour, key);
  return std::make_unique<Executor>(algorithm_, transport_->split(colour, key), true);
}

Completion Executor::execute(const Operation& operation) {
  if (effective_op(operation.collective, operation.op) != Op::mulsum)
    return run_schedule(operation);
  // Even a rank whose factor is 1 makes a copy, because all ranks must agree on the placement.
  const Bytes scaled = scaled_input_.at_least(operation.input.size(), memory_);
  if (mulsum_factor(rank()) == 1) {
    memory_.copy(scaled, operation.input);
  } else {
    memory_.reduce(operation.type.dtype, Op::sum, scaled, operation.input, operation.input);
  }
  Operation sum = operation;
  sum.op = Op::sum;
  sum.input = scaled;
  sum.in_place = false;
  return run_schedule(sum);
}

Completion Executor::run_schedule(const Operation& operation) {
  const Shape shape{operation.collective, world(), operation.count, operation.root,
                    operation.in_place};
  if (shape_ != shape) {
    if (!algorithm_.supports(shape)) return {.status = Completion::Status::unsupported};
    schedule_ = algorithm_.schedule(shape, rank());
    shape_ = shape;
  }
  if (schedule_.scratch_count > max_scratch_count)
    return {.status = Completion::Status::failed, .error = "the schedule's scratch is too large"};
  scratch_ =
      scratch_memory_.at_least(schedule_.scratch_count * size_of(operation.type.dtype), memory_);

  Traffic sent(static_cast<std::size_t>(world()));
  for (const Step& step : schedule_.steps) {
    try {
      run_step(step, operation, sent);
    } catch (const std::runtime_error& error) {
      return {.status = Completion::Status::failed,
              .error = fmt::format("{}: {}", describe(step.source), error.what())};
    }
  }
  if (effective_op(operation.collective, operation.op) == Op::avg &&
      has_output(operation.collective, rank(), operation.root)) {
    memory_.divide(operation.type.dtype, operation.output, world());
  }
  Completion completion{.sent = std::move(sent)};
  if (algorithm_.claim && !algorithm_.built_in) {
    const Claim claim = algorithm_.claim(shape, rank());
    completion.claimed = {claim.elements * size_of(operation.type.dtype), claim.messages};
  }
  return completion;
}

void Executor::run_step(const Step& step, const Operation& operation, Traffic& sent) {
  const auto reads = schedule_.reads(step);
  const auto writes = schedule_.writes(step);
  if (step.kind == Step::Kind::exchange) {
    const auto checked = [&](int peer) {
      if (peer >= 0 && peer < world()) return peer;
      throw std::runtime_error(fmt::format("peer {} is not one of {} ranks", peer, world()));
    };
    sends_.clear();
    receives_.clear();
    for (const auto& [peer, range] : reads)
      sends_.push_back({checked(peer), source(range, operation)});
    for (const auto& [peer, range] : writes)
      receives_.push_back({checked(peer), destination(range, operation)});
    return transport_->exchange(sends_, receives_, sent);
  }

  const Bytes to = destination(writes[0].range, operation);
  const ConstBytes left = source(reads.front().range, operation);
  const ConstBytes right = source(reads.back().range, operation);
  if (left.size() != to.size() || right.size() != to.size())
    throw std::runtime_error("the ranges of this step differ in length");
  if (step.kind == Step::Kind::reduce) {
    memory_.reduce(operation.type.dtype, operation.op, to, left, right);
  } else if (to.data() != left.data()) {
    memory_.copy(to, left);
  }
}

ConstBytes Executor::source(const Range& range, const Operation& operation) const {
  const std::size_t size = size_of(operation.type.dtype);
  ConstBytes whole = scratch_;
  if (range.buffer == Buffer::input) whole = operation.input;
  if (range.buffer == Buffer::output) whole = operation.output;
  const std::size_t count = whole.size() / size;
  if (range.offset > count || range.count > count - range.offset) {
    throw std::runtime_error(fmt::format("elements {} to {} lie outside a buffer of {}",
                                         range.offset, range.offset + range.count, count));
  }
  return whole.subspan(range.offset * size, range.count * size);
}

Bytes Executor::destination(const Range& range, const Operation& operation) const {
  if (range.buffer == Buffer::input && !operation.in_place) {
    throw std::runtime_error("this step writes to the caller's input");
  }
  const ConstBytes bytes = source(range, operation);
  return {const_cast<std::byte*>(bytes.data()), bytes.size()};
}

}  // namespace lockstep
