#pragma once

#include <set>

#include "properties/cases/call_profile.hpp"

namespace lockstep {

/// One failure, as far as the exit code and known findings care about it.
struct Occurrence {
  Occurrence(const Case& tried, const Symptom& symptom);

  bool is_wrong_value() const {
    return property == Property::result && severity == Severity::violation;
  }
  auto operator<=>(const Occurrence&) const = default;

  Property property;
  Severity severity;
  std::string cause;
  std::string error_kind;
  std::string guess;
  std::uint64_t wrong_elements;
  CallProfile where;
};

/// One fault: its smallest case, and where else it showed.
struct Finding {
  Symptom symptom{};
  Case tried{};
  std::string shrunk_from{};  ///< The size of the case that found it, if that was larger.
  bool minimal = false;
  bool needs_fresh_workers = false;  ///< It depends on what the workers have run before.
  std::size_t failed_reruns = 0;
  std::size_t reruns = 0;
  std::vector<std::size_t> failing_counts{};  ///< Near the case's own.
  std::vector<std::size_t> passing_counts{};

  std::size_t failures = 0;  ///< Cases of the check that showed it.
  /// Every failure that is put down to it. The verdict rests on these, not on how they are grouped.
  std::set<Occurrence> occurrences{};
  std::set<int> worlds{};
  std::set<int> passing_worlds{};  ///< Where it was never seen, and its case ran and passed.
  std::set<NamedType> types{};
  std::set<Op> ops{};
  bool needs_type = false;  ///< Other types were tried, and pass.
  bool needs_op = false;
  // These four are found out only for a known-findings file.
  bool needs_collective = false;
  bool needs_placement = false;
  bool needs_values = false;              ///< Its case passes with some other inputs.
  std::set<std::string> causes{};         ///< By the diagnoses of its case with other inputs.
  std::vector<Symptom> other_symptoms{};  ///< One for each other property or rule that it broke.

  /// The prover found it, so it holds for every type and operator. Its case is just a shape.
  bool from_proof = false;

  std::string replay{};                      ///< The path of its saved case.
  std::optional<std::string> accepted{};     ///< The note of the known finding that covers it.
  std::optional<Occurrence> beyond_known{};  ///< Where it has spread beyond a known finding.

  /// Adds a sighting, with its world, type and operator.
  void record(const Case& failed, const Symptom& shown);
  bool has_violation() const;
  /// The finding's severity if it breaks the property, first or as another symptom.
  std::optional<Severity> severity_of(Property property) const;
  bool intermittent() const { return failed_reruns < reruns; }
};

}  // namespace lockstep
