#pragma once

#include <optional>

#include "collectives/prover/prover.hpp"

namespace lockstep {

/// What a schedule or kernel covers. It travels to the supervisor, which loads no target.
struct ScheduleExtent {
  std::vector<Collective> collectives{};
  /// Of a file, which is written for one world and counts in chunks: all that there is to prove.
  std::optional<std::vector<Shape>> own_shapes{};
  std::string unknown_collective{};  ///< Of a file that has no such shape.
  bool is_kernel = false;
  bool built_in = false;  ///< Of a schedule: it runs none of the user's code.
};

class Provable {
 public:
  virtual ~Provable() = default;
  virtual ScheduleExtent extent() const = 0;
  virtual Proof prove(const Shape& shape, const ProofOptions& options) const = 0;
};

}  // namespace lockstep
