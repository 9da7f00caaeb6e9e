#pragma once

#include <memory>
#include <optional>

#include "collectives/prover/provable.hpp"

namespace lockstep {

namespace msccl {
struct Program;
}

/// A schedule to run and to prove, whether it is code or a file.
class ScheduleSource final : public Provable {
 public:
  explicit ScheduleSource(Algorithm algorithm) : algorithm_(std::move(algorithm)) {}

  /// Reads a schedule from an MSCCL XML file.
  static ScheduleSource read(const std::string& path);
  /// Loads a schedule from a plug-in written against lockstep/schedule.hpp. `name` may be empty if
  /// the plug-in has a single algorithm. Returns nothing if the library has no such schedule but
  /// may be another kind of plug-in.
  static std::optional<ScheduleSource> load(const std::string& path, const std::string& name);

  const Algorithm& algorithm() const { return algorithm_; }
  ScheduleExtent extent() const override;
  Proof prove(const Shape& shape, const ProofOptions& options) const override;

 private:
  Algorithm algorithm_;
  std::shared_ptr<const msccl::Program> program_;
};

}  // namespace lockstep
