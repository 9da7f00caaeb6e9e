#pragma once

#include <memory>
#include <optional>

#include "collectives/prover/prover.hpp"

namespace lockstep {

namespace msccl {
struct Program;
}

/// What a schedule covers. It travels to the supervisor, which loads no target.
struct ScheduleExtent {
  std::vector<Collective> collectives{};
  /// Of a file, which is written for one world and counts in chunks: all that there is to prove.
  std::optional<std::vector<Shape>> own_shapes{};
  std::string unknown_collective{};  ///< Of a file that has no such shape.
};

/// A schedule to run and to prove, whether it is code or a file.
class ScheduleSource {
 public:
  explicit ScheduleSource(Algorithm algorithm) : algorithm_(std::move(algorithm)) {}

  /// MSCCL XML.
  static ScheduleSource read(const std::string& path);
  /// From a plug-in written against lockstep/schedule.hpp. `name` may be empty if it has a single
  /// algorithm. Empty if this is no schedule, but may be a black box.
  static std::optional<ScheduleSource> load(const std::string& path, const std::string& name);

  const Algorithm& algorithm() const { return algorithm_; }
  ScheduleExtent extent() const;
  Proof prove(const Shape& shape, const ProofOptions& options) const;

 private:
  Algorithm algorithm_;
  std::shared_ptr<const msccl::Program> program_;
};

}  // namespace lockstep
