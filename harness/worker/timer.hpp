#pragma once

#include "collectives/core/transport.hpp"
#include "harness/control/timing.hpp"
#include "properties/observe/observer.hpp"

namespace lockstep {

using BareAllReduce = double (*)(const Operation&, std::size_t calls);

/// What a backend lends to the timer.
struct TimingAids {
  BareAllReduce bare_all_reduce = nullptr;
  /// Returns on all ranks at about the same time, and makes no use of the target.
  std::function<void()> barrier{};
};

/// Times the call into `timing`, and returns what the observer saw of one further call. The clock
/// is read only between batches, unless the calls are long enough to be timed one by one.
Observation time_call(const TimedCall& request, Observer& observer, Communicator& target,
                      const TimingAids& aids, Timing& timing);

/// Returns the time of each transfer to the next rank or, if `link` is null, of each copy in
/// memory.
std::vector<double> time_link(const LinkProbe& request, Transport* link, Memory& memory);

}  // namespace lockstep
