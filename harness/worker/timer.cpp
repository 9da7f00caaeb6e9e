#include "harness/worker/timer.hpp"

#include <sys/resource.h>

#include <array>
#include <utility>

namespace lockstep {
namespace {

long preemptions_so_far() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

/// Times output = input + another buffer, which is the least memory traffic that an all-reduce
/// needs on one rank.
class LocalAdd {
 public:
  LocalAdd(const Operation& operation, Memory& memory)
      : operation_(operation), memory_(memory), other_(memory.allocate(size())) {
    memory.fill({other_.get(), size()}, std::array{std::byte{0}});
    if (operation.in_place) return;
    // The sums go to a separate buffer, because the call's own output is still to be checked.
    output_ = memory.allocate(size());
    time(1);
  }

  double time(std::size_t calls) {
    const Bytes output = output_ ? Bytes(output_.get(), size()) : operation_.output;
    const Op op = operation_.op == Op::mulsum ? Op::sum : operation_.op;
    const Stopwatch watch;
    for (std::size_t i = 0; i < calls; ++i) {
      memory_.reduce(operation_.type.dtype, op, output, operation_.input, {other_.get(), size()});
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

/// Waits for each call or group before it starts the next, and gives the sum of their times. The
/// barriers between them are not timed.
Completion repeat_blocking(const Operation& operation, const Loop& loop, Communicator& target,
                           const std::function<void()>& between) {
  CallStyle style = loop.style;
  if (style.blocking != Blocking::each_group_and_meet) style.group = 1;
  Completion last;
  double total = 0;
  for (std::size_t done = 0; done < loop.calls && last.status == Completion::Status::done;
       done += style.group) {
    between();
    const Stopwatch watch;
    last = target.repeat(operation, {style.group, nullptr, style});
    const double seconds = watch.seconds();
    total += seconds;
    if (loop.laps != nullptr) loop.laps->push_back(seconds / static_cast<double>(style.group));
  }
  last.seconds = total;
  return last;
}

}  // namespace

Observation time_call(const TimedCall& request, Observer& observer, Communicator& target,
                      const TimingAids& aids, Timing& timing) {
  const bool clocks_batches = request.clocked_calls == 0;
  timing.calls.reserve(clocks_batches ? request.calls * request.batches : request.clocked_calls);
  const auto rehearsal = [&](const Operation& operation) {
    const auto repeat = [&](std::size_t calls, std::vector<double>* laps) {
      const Loop loop{calls, laps, request.style};
      if (request.style.blocking == Blocking::never) return target.repeat(operation, loop);
      return repeat_blocking(operation, loop, target, [&] {
        observer.begin_part(0);
        if (request.style.ranks_meet()) aids.barrier();
      });
    };
    Completion last = repeat(request.warmup_calls, nullptr);
    const auto succeeded = [&] { return last.status == Completion::Status::done; };
    long preemptions = preemptions_so_far();
    for (std::size_t batch = 0; batch < request.batches && succeeded(); ++batch) {
      observer.begin_part(0);
      const Stopwatch watch;
      last = repeat(request.calls, clocks_batches ? &timing.calls : nullptr);
      timing.batches.push_back(last.seconds.value_or(watch.seconds()));
      if (const long now = preemptions_so_far(); std::exchange(preemptions, now) != now)
        timing.preempted.insert(batch);
      if (request.reference == Reference::bare_loop)
        timing.reference_batches.push_back(aids.bare_all_reduce(operation, request.calls));
    }
    if (!clocks_batches && succeeded()) last = repeat(request.clocked_calls, &timing.calls);
    if (request.reference == Reference::local_add && succeeded()) {
      LocalAdd add(operation, target.memory());
      last = target.repeat(operation, {});  // One more call synchronises the ranks again.
      for (std::size_t batch = 0; batch < request.batches && succeeded(); ++batch)
        timing.reference_batches.push_back(add.time(request.calls));
    }
    return last;
  };
  return observer.observe(request.tried, target, false, rehearsal);
}

std::vector<double> time_link(const LinkProbe& request, Transport* link, Memory& memory) {
  const auto both = memory.allocate(2 * request.bytes);
  const Bytes from(both.get(), request.bytes);
  const Bytes to(both.get() + request.bytes, request.bytes);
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
    memory.view(to.first(1));  // Reading a byte waits until a GPU has finished.
    return true;
  };
  std::vector<double> times;
  move();
  Loop{request.calls, &times}.run(move);
  return times;
}

}  // namespace lockstep
