#pragma once

#include "collectives/core/communicator.hpp"

namespace lockstep {

/// Gives the trainers the sums that they ask for, from a target on host memory that has only the
/// mean.
class SumsFromMeans final : public Communicator {
 public:
  explicit SumsFromMeans(Communicator& target);

  const Capabilities& capabilities() const override { return capabilities_; }

 private:
  Completion execute(const Operation& operation) override;

  Communicator& target_;
  Capabilities capabilities_;
};

}  // namespace lockstep
