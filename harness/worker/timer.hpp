#pragma once

#include "collectives/core/transport.hpp"
#include "harness/control/timing.hpp"
#include "properties/observe/observer.hpp"

namespace lockstep {

using BareAllReduce = double (*)(const Operation&, std::size_t calls);

/// The clock is read only between batches, unless the calls are long.
Observation time_call(const TimedCall& order, Observer& observer, Communicator& target,
                      BareAllReduce bare_all_reduce, Timing& timing);

/// The time of each transfer to the next rank; or with no link, of each copy in memory.
std::vector<double> time_link(const LinkProbe& order, Transport* link, Memory& memory);

}  // namespace lockstep
