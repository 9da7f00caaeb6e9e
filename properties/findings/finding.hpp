#pragma once

#include <functional>

#include "properties/cases/call_profile.hpp"

namespace lockstep {

/// A case, with one symptom that it showed.
struct Failure {
  Case tried;
  Symptom symptom;
  std::vector<Call> history{};  ///< The calls that its workers had run before it.
};

/// A short record of one failure. It holds all that the exit code and known findings depend on.
struct Occurrence {
  Occurrence(const Case& tried, const Symptom& symptom);

  bool is_wrong_value() const { return lockstep::is_wrong_value(property, severity); }
  auto operator<=>(const Occurrence&) const = default;

  Property property;
  Severity severity;
  Cause cause;
  std::string error_kind;
  Cause guess;
  std::uint64_t wrong_elements;
  CallProfile where;
};

/// One fault as it is reported: its smallest failing case, and where else it showed.
struct Finding {
  Symptom symptom{};
  Case tried{};
  std::string shrunk_from{};  ///< The size of the case that first failed, if that was larger.
  bool minimal = false;       ///< Shrinking ran to its end, and not into a limit.
  bool needs_fresh_workers = false;  ///< The fault depends on what the workers have run before.
  std::size_t failed_reruns = 0;
  std::size_t reruns = 0;
  /// Counts near the case's own, at which it was run again and failed or passed.
  std::vector<std::size_t> failing_counts{};
  std::vector<std::size_t> passing_counts{};

  std::size_t failures = 0;  ///< How many cases of the check showed the fault.
  /// Every failure that belongs to it. The verdict rests on these, not on how they are grouped.
  std::set<Occurrence> occurrences{};
  std::set<int> worlds{};
  /// The worlds in which the fault was never seen, and in which its own case ran and passed.
  std::set<int> passing_worlds{};
  std::set<NamedType> types{};
  std::set<Op> ops{};
  /// Its case passes with some other type, or with some other operator.
  bool needs_type = false;
  bool needs_op = false;
  // These four are found out only when a known-findings file is to be written.
  bool needs_collective = false;
  bool needs_placement = false;
  bool needs_values = false;  ///< Its case passes with some other inputs.
  std::set<Cause> causes{};   ///< The diagnoses that its case gets with other inputs.
  /// One symptom for each other property, or other rule of the protocol, that the fault broke.
  std::vector<Symptom> other_symptoms{};

  /// The prover found it, so it holds for every type and operator, and its case is only a shape.
  bool from_proof = false;
  std::string replay{};                   ///< The path of its saved case.
  std::optional<std::string> accepted{};  ///< The note of the known finding that accepts it.
  /// A failure that lies outside the known finding which accepts its other failures.
  std::optional<Occurrence> beyond_known{};

  /// Adds the failure to `occurrences`, `worlds`, `types` and `ops`.
  void record(const Case& failed, const Symptom& shown);
  bool has_violation() const;
  /// Returns the finding's severity if any of its symptoms breaks the property.
  std::optional<Severity> severity_of(Property property) const;
  bool intermittent() const { return failed_reruns < reruns; }
};

/// The faults that the user already knows of, which do not fail a check.
struct KnownFaults {
  /// Whether a known-findings file accepts this failure of the finding. It may be empty.
  std::function<bool(const Finding&, const Occurrence&)> accepts{};
  /// A known-findings file is being written. Every fault then counts as known, and the check finds
  /// out which calls each one affects.
  bool are_being_recorded = false;
};

}  // namespace lockstep
