#pragma once

#include "harness/process/launch_plan.hpp"
#include "properties/finding.hpp"

namespace lockstep {

/// A file for `lockstep replay`. It never holds a launcher, so replaying it runs no command of its
/// choosing; but it does load the library that it names.
struct SavedCase {
  std::string target{};
  std::string directory{};  ///< Where a relative library path was meant from.
  std::string mpi{};
  std::vector<Setting> mca{};
  std::vector<Setting> environment{};  ///< Only its tuning variables are kept.
  bool wide_count = false;
  std::string traffic_limit{};
  Case tried{};
  bool intermittent = false;
  bool from_proof = false;  ///< Its shape is to be proved again, not run.

  static SavedCase read(const std::string& path);
  /// The symptom is for people; replay ignores it.
  void write(const std::string& path, const Symptom& symptom) const;
};

}  // namespace lockstep
