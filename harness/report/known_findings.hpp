#pragma once

#include "harness/report/results.hpp"

namespace lockstep {

/// Findings that the user has accepted, so that CI stays green on a library's known faults.
class KnownFindings {
 public:
  KnownFindings() = default;
  static KnownFindings read(const std::string& path);
  /// A file that accepts just these results' findings.
  static void write(const std::string& path, const std::vector<TargetResult>& results);

  /// Marks the findings that are accepted, and lists the entries that no longer occur.
  void apply(TargetResult& result) const;

 private:
  /// An empty list allows anything.
  struct Entry {
    std::string target;
    std::vector<Property> properties;
    std::optional<Severity> severity;
    std::string cause;
    std::vector<std::string> types;  ///< "u64" for all its names, or one such as "MPI_OFFSET".
    std::vector<Op> ops;
    std::vector<int> ranks;
    std::string note;

    bool allows(const NamedType& type) const;
    /// Only if all that the finding was seen with is allowed, so that a new fault cannot hide in
    /// it.
    bool accepts(const Finding& finding) const;
    /// Whether the check went where the finding should be.
    bool was_looked_for(const CheckReport& report) const;
  };

  std::vector<Entry> entries_;
};

}  // namespace lockstep
