#pragma once

#include <set>

#include "properties/case.hpp"
#include "properties/symptom.hpp"

namespace lockstep {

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
  std::set<int> worlds{};
  std::set<NamedType> types{};
  std::set<Op> ops{};
  bool needs_type = false;  ///< Other types were tried, and pass.
  bool needs_op = false;
  std::vector<Symptom> other_symptoms{};  ///< One for each other property or rule that it broke.

  /// The prover found it, so it holds for every type and operator. Its case is just a shape.
  bool from_proof = false;

  std::string replay{};                   ///< The path of its saved case.
  std::optional<std::string> accepted{};  ///< The note of the known finding that covers it.

  /// The finding's severity if it breaks the property, first or as another symptom.
  std::optional<Severity> severity_of(Property property) const;
  bool intermittent() const { return failed_reruns < reruns; }
};

/// Whether both are symptoms of one kind. A wrong value has many looks, so its cause does not
/// count.
bool alike(const Symptom& a, const Symptom& b);

}  // namespace lockstep
