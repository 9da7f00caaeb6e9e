#pragma once

#include <string>
#include <vector>

#include "collectives/support/names.hpp"

namespace lockstep {

enum class Property : std::uint8_t {
  result,
  replica_identity,
  traffic,
  memory,
  termination,
  protocol,
  repeatability,
  gradient_equivalence,
  shard_weighting,
  training_equivalence
};

/// A violation breaks what the target or its standard promises. A warning is legal but dangerous.
enum class Severity : std::uint8_t { violation, warning };

const Spellings& spellings(Property);
const Spellings& spellings(Severity);

/// A warning about the result, such as an overflow that does not wrap, is not a wrong value.
constexpr bool is_wrong_value(Property property, Severity severity) {
  return property == Property::result && severity == Severity::violation;
}

/// One execution of one call in a case.
struct Moment {
  std::size_t call = 0;
  std::size_t repetition = 0;

  auto operator<=>(const Moment&) const = default;
};

/// One way in which one case failed. A finding gathers the symptoms of one fault.
struct Symptom {
  Property property = Property::result;
  std::string cause{};  ///< A stable word, such as "missing-input", for known-findings files.
  std::string message{};
  Severity severity = Severity::violation;
  Moment moment{};
  bool needs_restart = false;   ///< The workers must be replaced.
  bool maybe_external = false;  ///< A worker was killed or stopped, perhaps from outside.
  std::vector<std::string> notes{};
  /// Which signal, exit status or error code it was. Two that differ are two faults.
  std::string error_kind{};
  /// Of a wrong value: a quick guess at the cause. It helps to sort symptoms, and is never shown.
  std::string guess{};
  std::uint64_t wrong_elements = 0;

  bool is_violation() const { return severity == Severity::violation; }
  bool is_wrong_value() const { return lockstep::is_wrong_value(property, severity); }
  bool is_hang() const { return cause == "hang"; }
};

/// Whether both are symptoms of one kind. A wrong value has many looks, so its cause does not
/// count.
bool alike(const Symptom& a, const Symptom& b);

}  // namespace lockstep
