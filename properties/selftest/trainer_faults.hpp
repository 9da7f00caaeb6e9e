#pragma once

#include "properties/observe/observer.hpp"
#include "properties/selftest/planted.hpp"
#include "trainers/parallel/replica.hpp"

namespace lockstep {

/// A trainer with one of the classic mistakes of data parallelism.
struct TrainerFault {
  Planted planted;
  std::unique_ptr<Replica> (*make)(const Job&, const Settings&, Communicator&, Device&);
};

const std::vector<TrainerFault>& trainer_faults();

/// Returns what makes the replicas that have the named fault, or correct ones if `mistake` is
/// empty.
ReplicaFactory replica_factory(std::string_view mistake);

}  // namespace lockstep
