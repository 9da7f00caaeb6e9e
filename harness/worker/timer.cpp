#include "harness/worker/timer.hpp"

#include <cstring>

namespace lockstep {

Observation time_call(const TimedCall& order, Observer& observer, Communicator& target,
                      const Yardsticks& yardsticks, Timing& timing) {
  const bool clocks_batches = order.clocked_calls == 0;
  timing.calls.reserve(clocks_batches ? order.calls * order.batches : order.clocked_calls);
  const auto rehearsal = [&](const Operation& operation) {
    Completion last = target.repeat(operation, {order.warmup_calls});
    const auto goes_on = [&] { return last.status == Completion::Status::done; };
    for (std::size_t batch = 0; batch < order.batches && goes_on(); ++batch) {
      observer.begin_part(0);
      const Stopwatch watch;
      last = target.repeat(operation, {order.calls, clocks_batches ? &timing.calls : nullptr});
      timing.batches.push_back(watch.seconds());
      if (order.bare)
        timing.bare_batches.push_back(yardsticks.bare_all_reduce(operation, order.calls));
    }
    if (!clocks_batches && goes_on())
      last = target.repeat(operation, {order.clocked_calls, &timing.calls});
    return last;
  };
  return observer.observe(order.tried, target, false, rehearsal);
}

Timing time_link(const LinkProbe& order, const Yardsticks& yardsticks) {
  const std::vector<std::byte> from(order.bytes, std::byte{1});
  std::vector<std::byte> to(order.bytes);
  Transport* link = yardsticks.link;
  Traffic sent(link != nullptr ? static_cast<std::size_t>(link->world()) : 0);
  const auto move = [&] {
    if (link == nullptr) {
      std::memcpy(to.data(), from.data(), order.bytes);
      asm volatile("" : : "r"(to.data()) : "memory");  // Or the copy is optimised away.
    } else {
      const Send send{wrapped(link->rank() + 1, link->world()), from};
      const Receive receive{wrapped(link->rank() - 1, link->world()), to};
      link->exchange({&send, 1}, {&receive, 1}, sent);
    }
    return true;
  };
  Timing timing;
  move();
  Loop{order.calls, &timing.batches}.run(move);
  return timing;
}

}  // namespace lockstep
