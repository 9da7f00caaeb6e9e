#pragma once

#include "properties/selftest/planted.hpp"
#include "trainers/parallel/replica.hpp"

namespace lockstep {

/// A trainer with one of the classic mistakes of data parallelism.
struct TrainerFault {
  Planted planted;
  std::unique_ptr<Replica> (*make)(const Job&, const Settings&, Communicator&, Device&);
};

const std::vector<TrainerFault>& trainer_faults();

/// Makes the replica that has the named fault, or a correct one if `mistake` is empty.
std::unique_ptr<Replica> make_replica(std::string_view mistake, const Job& job,
                                      const Settings& settings, Communicator& communicator,
                                      Device& device);

}  // namespace lockstep
