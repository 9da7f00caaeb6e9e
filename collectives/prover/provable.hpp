#pragma once

#include <optional>

#include "collectives/prover/prover.hpp"

namespace lockstep {

/// What there is to prove about a schedule or a kernel. A worker sends this to the supervisor,
/// which never loads a target itself.
struct ScheduleExtent {
  std::vector<Collective> collectives{};
  /// An MSCCL file is written for one world and counts in chunks, so it has only these shapes.
  std::optional<std::vector<Shape>> own_shapes{};
  /// The name of an MSCCL file's collective, if Lockstep does not know that collective.
  std::string unknown_collective{};
  bool is_kernel = false;
  /// Whether it is a built-in schedule, which runs none of the user's code.
  bool built_in = false;
  bool exchanges_in_place = false;
};

class Provable {
 public:
  virtual ~Provable() = default;
  virtual ScheduleExtent extent() const = 0;
  virtual Proof prove(const Shape& shape, const ProofOptions& options) const = 0;
};

}  // namespace lockstep
