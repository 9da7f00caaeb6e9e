#pragma once

#include "collectives/transport.hpp"
#include "harness/process/timing.hpp"
#include "properties/observer.hpp"

namespace lockstep {

/// What a worker on MPI can time besides its target.
struct Yardsticks {
  Transport* link = nullptr;
  double (*bare_all_reduce)(const Operation&, std::size_t calls) = nullptr;
};

/// The clock is read only between batches, unless the calls are long.
Observation time_call(const TimedCall& order, Observer& observer, Communicator& target,
                      const Yardsticks& yardsticks, Timing& timing);

/// Each transfer is a batch.
Timing time_link(const LinkProbe& order, const Yardsticks& yardsticks);

}  // namespace lockstep
