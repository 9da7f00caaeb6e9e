#pragma once

#include <string>
#include <vector>

#include "collectives/causes/cause.hpp"

namespace lockstep {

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
  Cause cause = Cause::wrong_value;
  std::string message{};
  Severity severity = Severity::violation;
  Moment moment{};
  std::vector<std::string> notes{};
  /// Which signal, exit status or error code it was. Two symptoms that differ here are two faults.
  std::string error_kind{};
  /// A worker was killed or stopped, which something other than the target may have done.
  bool maybe_external = false;
  /// For a wrong value, a quick guess at the cause. It helps to group failures, and is never shown.
  Cause guess = Cause::wrong_value;
  std::uint64_t wrong_elements = 0;
  // These two follow from the cause, unless whoever saw the symptom knows better.
  Property property = info_of(cause).property;
  bool needs_restart = info_of(cause).needs_restart;

  bool is_violation() const { return severity == Severity::violation; }
  bool is_wrong_value() const { return lockstep::is_wrong_value(property, severity); }
  bool is_hang() const { return cause == Cause::hang; }
};

/// Whether two symptoms are of one kind. The diagnosis of a wrong value changes from case to case,
/// so all wrong values are of one kind.
bool alike(const Symptom& a, const Symptom& b);

}  // namespace lockstep
