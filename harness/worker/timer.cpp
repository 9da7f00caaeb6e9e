#include "harness/worker/timer.hpp"

#include <array>

namespace lockstep {
namespace {

/// output = input + another buffer: the least that an all-reduce asks of a rank's memory.
class LocalAdd {
 public:
  LocalAdd(const Operation& operation, Memory& memory)
      : operation_(operation), memory_(memory), other_(memory.allocate(size())) {
    memory.fill({other_.get(), size()}, std::array{std::byte{0}});
    if (operation.in_place) return;
    // Not the call's own output, which is still to be checked.
    output_ = memory.allocate(size());
    time(1);
  }

  double time(std::size_t calls) {
    const Bytes output = output_ ? Bytes(output_.get(), size()) : operation_.output;
    const Stopwatch watch;
    for (std::size_t i = 0; i < calls; ++i) {
      memory_.reduce(operation_.type.dtype, operation_.op, output, operation_.input,
                     {other_.get(), size()});
    }
    memory_.view(output.first(1));
    return watch.seconds();
  }

 private:
  std::size_t size() const { return operation_.output.size(); }

  const Operation& operation_;
  Memory& memory_;
  std::shared_ptr<std::byte[]> other_;
  std::shared_ptr<std::byte[]> output_;
};

}  // namespace

Observation time_call(const TimedCall& order, Observer& observer, Communicator& target,
                      BareAllReduce bare_all_reduce, Timing& timing) {
  const bool clocks_batches = order.clocked_calls == 0;
  timing.calls.reserve(clocks_batches ? order.calls * order.batches : order.clocked_calls);
  const auto rehearsal = [&](const Operation& operation) {
    Completion last = target.repeat(operation, {order.warmup_calls});
    const auto goes_on = [&] { return last.status == Completion::Status::done; };
    for (std::size_t batch = 0; batch < order.batches && goes_on(); ++batch) {
      observer.begin_part(0);
      const Stopwatch watch;
      last = target.repeat(operation, {order.calls, clocks_batches ? &timing.calls : nullptr});
      timing.batches.push_back(last.seconds.value_or(watch.seconds()));
      if (order.reference == Reference::bare_loop)
        timing.reference_batches.push_back(bare_all_reduce(operation, order.calls));
    }
    if (!clocks_batches && goes_on())
      last = target.repeat(operation, {order.clocked_calls, &timing.calls});
    if (order.reference == Reference::local_add && goes_on()) {
      LocalAdd add(operation, target.memory());
      last = target.repeat(operation, {});  // Brings the ranks together again.
      for (std::size_t batch = 0; batch < order.batches && goes_on(); ++batch)
        timing.reference_batches.push_back(add.time(order.calls));
    }
    return last;
  };
  return observer.observe(order.tried, target, false, rehearsal);
}

std::vector<double> time_link(const LinkProbe& order, Transport* link, Memory& memory) {
  const auto both = memory.allocate(2 * order.bytes);
  const Bytes from(both.get(), order.bytes);
  const Bytes to(both.get() + order.bytes, order.bytes);
  memory.fill(from, std::array{std::byte{1}});
  Traffic sent(link != nullptr ? static_cast<std::size_t>(link->world()) : 0);
  const auto move = [&] {
    if (link == nullptr) {
      memory.copy(to, from);
    } else {
      const Send send{wrapped(link->rank() + 1, link->world()), from};
      const Receive receive{wrapped(link->rank() - 1, link->world()), to};
      link->exchange({&send, 1}, {&receive, 1}, sent);
    }
    memory.view(to.first(1));  // Waits for a GPU.
    return true;
  };
  std::vector<double> times;
  move();
  Loop{order.calls, &times}.run(move);
  return times;
}

}  // namespace lockstep
