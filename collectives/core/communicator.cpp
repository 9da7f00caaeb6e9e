#include "collectives/core/communicator.hpp"

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include <fmt/core.h>

namespace lockstep {
namespace {

class BackgroundOperation final : public Communicator::Pending {
 public:
  /// The caller must run the returned task, because the destructor waits for it.
  std::packaged_task<Completion()> task_for(Communicator& communicator,
                                            const Operation& operation) {
    std::packaged_task<Completion()> task([this, &communicator, operation] {
      began = {};
      Completion completion = communicator.run(operation);
      ended = {};
      return completion;
    });
    result_ = task.get_future();
    return task;
  }

  ~BackgroundOperation() override {
    if (result_.valid()) result_.wait();
  }
  Completion finish() override { return result_.get(); }

 private:
  std::future<Completion> result_;
};

void validate(const Operation& operation, int rank, int world) {
  const Collective collective = operation.collective;
  const std::size_t size = size_of(operation.type.dtype);
  const std::size_t input = input_count(collective, operation.count, world) * size;
  const std::size_t output = output_count(collective, operation.count, world) * size;
  if (operation.input.size() != input || operation.output.size() != output) {
    throw std::invalid_argument(fmt::format(
        "{} of {} elements needs {} bytes in and {} out, not {} and {}", name_of(collective),
        operation.count, input, output, operation.input.size(), operation.output.size()));
  }
  if (operation.root < 0 || operation.root >= world) {
    throw std::invalid_argument(
        fmt::format("root {} is not one of {} ranks", operation.root, world));
  }
  const std::size_t own_chunk = static_cast<std::size_t>(rank) * operation.count * size;
  const auto offset_of = [&](Buffer buffer) {
    return is_smaller_buffer(collective, buffer) ? own_chunk : 0;
  };
  if (operation.in_place && operation.input.data() + offset_of(Buffer::output) !=
                                operation.output.data() + offset_of(Buffer::input)) {
    throw std::invalid_argument("in place, the smaller buffer must be this rank's share");
  }
}

}  // namespace

/// Runs tasks in order on one thread.
class Communicator::Queue {
 public:
  void push(std::packaged_task<Completion()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    arrived_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, stop, [&] { return !tasks_.empty(); })) {
      auto task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::packaged_task<Completion()>> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

Communicator::Communicator(int rank, int world) : rank_(rank), world_(world) {}
Communicator::~Communicator() = default;

std::unique_ptr<Communicator::Pending> Communicator::start(const Operation& operation) {
  auto pending = std::make_unique<BackgroundOperation>();
  auto task = pending->task_for(*this, operation);
  // With a second thread, the host's timing would decide what a simulated run does.
  if (capabilities().simulated) {
    task();
  } else {
    if (!queue_) queue_ = std::make_unique<Queue>();
    queue_->push(std::move(task));
  }
  return pending;
}

std::optional<Completion> Communicator::check_supported(const Operation& operation) const {
  validate(operation, rank_, world_);
  std::string limit = capabilities().exceeded_limit(operation.collective, operation.type,
                                                    operation.op, world_, operation.count);
  const std::size_t alignment = capabilities().limits.alignment;
  const auto addresses = reinterpret_cast<std::uintptr_t>(operation.input.data()) |
                         reinterpret_cast<std::uintptr_t>(operation.output.data());
  if (limit.empty() && (addresses & (alignment - 1)) != 0)
    limit = "it needs buffers that are aligned to " + counted(alignment, "byte");
  if (limit.empty() && operation.in_place && !capabilities().works_in_place(operation.collective))
    limit = "it has no " + name_of(operation.collective) + " in place";
  if (limit.empty() && operation.registered && !capabilities().shares_buffers)
    limit = "it has no registered buffers";
  if (limit.empty()) return std::nullopt;
  return Completion{Completion::Status::unsupported, std::move(limit)};
}

Completion Communicator::run(const Operation& operation) {
  if (auto refused = check_supported(operation)) return *std::move(refused);
  return execute(operation);
}

Completion Communicator::repeat(const Operation& operation, const Loop& loop) {
  if (auto refused = check_supported(operation)) return *std::move(refused);
  return execute_in(loop, operation);
}

Completion Communicator::execute_in(const Loop& loop, const Operation& operation) {
  Completion last;
  loop.run([&] { return (last = execute(operation)).status == Completion::Status::done; });
  return last;
}

std::unique_ptr<Communicator> Communicator::split(int /*colour*/, int /*key*/) {
  throw std::logic_error("this target cannot split its communicator");
}

std::shared_ptr<std::byte[]> Communicator::allocate_registered(std::size_t /*bytes*/) {
  throw std::logic_error("this target cannot share its buffers");
}

Operation in_place_operation(Collective collective, DType dtype, Bytes buffer, int rank,
                             int world) {
  const std::size_t chunk_bytes = buffer.size() / larger_buffer_chunks(collective, world);
  const auto part = [&](Buffer which) {
    return is_smaller_buffer(collective, which)
               ? buffer.subspan(static_cast<std::size_t>(rank) * chunk_bytes, chunk_bytes)
               : buffer;
  };
  return {.collective = collective,
          .type = {dtype},
          .count = chunk_bytes / size_of(dtype),
          .in_place = true,
          .input = part(Buffer::input),
          .output = part(Buffer::output)};
}

}  // namespace lockstep
