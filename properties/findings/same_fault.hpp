#pragma once

#include "properties/cases/call_profile.hpp"

// The one rule that says whether two failures come from the same fault. It is a pure function of
// what has been recorded about them. It only groups failures into findings: the exit code rests on
// each failure by itself.
namespace lockstep {

/// The features of a call that a fault may depend on. Sizes and worlds are not among them, since a
/// fault can come and go with those in any pattern.
struct Features {
  bool collective = false;
  bool type = false;
  bool op = false;
  bool in_place = false;
  bool inexact_inputs = false;
  bool unusual_layout = false;  ///< A buffer is offset, or at the end of a page.
  bool other_communicator = false;
  bool earlier_calls = false;
  unsigned conditions =
      0;  ///< Those of `plain_conditions`, each of which a call simply has or lacks.
};

constexpr unsigned plain_conditions =
    bit_of(Condition::cuda_graph) | bit_of(Condition::strided_view) |
    bit_of(Condition::several_buckets) | bit_of(Condition::several_in_flight) |
    bit_of(Condition::pretended_nodes) | bit_of(Condition::shutdown) | bit_of(Condition::mpi_only);

/// A read-only input does not count. It changes how a write to the input shows, and not whether the
/// target makes one.
bool has_unusual_layout(const CallProfile& call);

/// What is known about one failure.
struct Signature {
  /// The signature of a failure as it was met, before anything is known about what it needs.
  Signature(const Case& tried, const Symptom& shown);

  Symptom symptom;
  CallProfile call;  ///< The call at which the symptom showed.
  /// The case was shrunk to the end, so `needs` is known and a wrong value has its diagnosis.
  bool is_shrunk = false;
  /// What shrinking could not take out of the case. Nothing is set unless `is_shrunk`.
  Features needs{};
};

/// Whether a fault that shows as `first` could also show as `second` in a case with that call.
bool can_lead_to(const Symptom& first, const Symptom& second, const CallProfile& call);

/// Whether `other` is a failure of the fault behind `known`. That takes three things:
/// - the symptoms fit one fault,
/// - the diagnoses do not contradict each other, and
/// - each case has everything that the other is known to need.
bool same_fault(const Signature& known, const Signature& other);

}  // namespace lockstep
