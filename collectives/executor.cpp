#include "collectives/executor.hpp"

#include <cstring>

#include <fmt/core.h>

#include "collectives/reduce.hpp"

namespace lockstep {

Capabilities schedule_capabilities(const Algorithm& algorithm, bool splits) {
  return {
      .splits = splits, .repeatable = true, .exact_arithmetic = true, .algorithm = algorithm.name};
}

Executor::Executor(Algorithm algorithm, std::unique_ptr<Transport> transport, bool splits)
    : Communicator(transport->rank(), transport->world()),
      algorithm_(std::move(algorithm)),
      transport_(std::move(transport)),
      capabilities_(schedule_capabilities(algorithm_, splits)) {}

std::unique_ptr<Communicator> Executor::split(int colour, int key) {
  if (!capabilities_.splits) return Communicator::split(colour, key);
  return std::make_unique<Executor>(algorithm_, transport_->split(colour, key), true);
}

Completion Executor::execute(const Operation& operation) {
  const Shape shape{operation.collective, world(), operation.count, operation.root,
                    operation.in_place};
  if (shape_ != shape) {
    schedule_ = algorithm_.schedule(shape, rank());
    shape_ = shape;
  }
  const std::size_t needed = schedule_.scratch_count * size_of(operation.type.dtype);
  if (needed > scratch_bytes_) {
    scratch_.reset();
    scratch_bytes_ = 0;
    scratch_ = std::make_unique_for_overwrite<std::byte[]>(needed);
    scratch_bytes_ = needed;
  }

  Traffic sent(static_cast<std::size_t>(world()));
  for (const Step& step : schedule_.steps) {
    try {
      run_step(step, operation, sent);
    } catch (const std::runtime_error& error) {
      const std::string_view file = step.source.file;
      return {.status = Completion::Status::failed,
              .error = fmt::format("{}:{}: {}", file.substr(file.rfind('/') + 1), step.source.line,
                                   error.what())};
    }
  }
  if (reduces(operation.collective) && operation.op == Op::avg) {
    divide(operation.type.dtype, operation.output, world());
  }
  return {.sent = std::move(sent)};
}

void Executor::run_step(const Step& step, const Operation& operation, Traffic& sent) {
  if (step.kind == Step::Kind::exchange) {
    const auto checked = [&](int peer) {
      if (peer >= 0 && peer < world()) return peer;
      throw std::runtime_error(fmt::format("peer {} is not one of {} ranks", peer, world()));
    };
    std::vector<Send> sends;
    std::vector<Receive> receives;
    for (const auto& [peer, range] : step.sends) {
      sends.push_back({checked(peer), source(range, operation)});
    }
    for (const auto& [peer, range] : step.receives) {
      receives.push_back({checked(peer), destination(range, operation)});
    }
    return transport_->exchange(sends, receives, sent);
  }

  const bool reducing = step.kind == Step::Kind::reduce;
  if (step.left.count != step.to.count || (reducing && step.right.count != step.to.count)) {
    throw std::runtime_error("the ranges of this step differ in length");
  }
  const Bytes to = destination(step.to, operation);
  const ConstBytes left = source(step.left, operation);
  if (reducing) {
    reduce(operation.type.dtype, operation.op, to, left, source(step.right, operation));
  } else if (to.data() != left.data()) {
    std::memmove(to.data(), left.data(), to.size());
  }
}

ConstBytes Executor::source(const Range& range, const Operation& operation) const {
  const std::size_t size = size_of(operation.type.dtype);
  ConstBytes whole{scratch_.get(), schedule_.scratch_count * size};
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
