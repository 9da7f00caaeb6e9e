#include "properties/findings/same_fault.hpp"

namespace lockstep {
namespace {

bool is_about_values(const Symptom& symptom) {
  return symptom.property == Property::result || symptom.property == Property::replica_identity ||
         symptom.property == Property::repeatability;
}

/// MPI copies a small message as it is sent, so misusing its buffer cannot change the result.
bool has_only_buffered_sends(const CallProfile& call) {
  return !call.has(Condition::strict_mpi) && !call.has(Condition::several_calls) &&
         call.bytes() <= 1024;
}

bool symptoms_fit(const Signature& known, const Signature& other) {
  const Symptom& first = known.symptom;
  const Symptom& second = other.symptom;
  if (known.call.training) {
    // Which step of training goes wrong first, and how it looks, changes from job to job.
    return other.call.training && first.error_kind == second.error_kind &&
           (first.property == second.property || first.cause == second.cause);
  }
  if (alike(first, second)) return true;
  // A message that reaches the wrong communicator can have any effect, and one that reaches the
  // wrong call can stop it.
  if (first.is_violation() && known.needs.other_communicator) return true;
  if (other.is_shrunk) return false;
  if (first.is_violation() && known.needs.earlier_calls && second.needs_restart &&
      other.call.has(Condition::several_calls))
    return true;
  return can_lead_to(first, second, other.call);
}

enum class Diagnoses { equal, different, unknown };

Diagnoses compare_diagnoses(const Signature& known, const Signature& other) {
  const Symptom& first = known.symptom;
  const Symptom& second = other.symptom;
  if (!alike(first, second)) return Diagnoses::unknown;
  // Only a wrong value needs a diagnosis. Any other symptom states its cause from the start.
  if (!first.is_wrong_value()) return Diagnoses::equal;
  // Where data from other calls or communicators gets mixed in, each case has its own diagnosis.
  const auto is_diagnosed = [](const Signature& one) {
    return one.is_shrunk && !one.needs.earlier_calls && !one.needs.other_communicator;
  };
  if (is_diagnosed(known) && is_diagnosed(other)) {
    const bool neither_names_a_mistake =
        info_of(first.cause).generic && info_of(second.cause).generic;
    return first.cause == second.cause || neither_names_a_mistake ? Diagnoses::equal
                                                                  : Diagnoses::different;
  }
  // Every failure of a stable cause is guessed right. The reverse does not hold, since a few wrong
  // values of any fault may fit that cause by luck.
  if (!info_of(first.cause).stable) return Diagnoses::unknown;
  return first.cause == second.guess ? Diagnoses::equal : Diagnoses::different;
}

/// One mistake in a table of types often breaks all types of one kind, or all of one width.
bool are_related(DType a, DType b) {
  return is_float(a) == is_float(b) || size_of(a) == size_of(b);
}

bool has_needed_arithmetic(const Signature& needy, const Signature& other, Diagnoses diagnoses) {
  const bool same_type = !needy.needs.type || needy.call.type.dtype == other.call.type.dtype;
  // Training only ever sums.
  const bool same_op = !needy.needs.op || needy.call.op == other.call.op;
  if (same_type && same_op) return true;
  // The same mistake may have been made for several types or operators.
  const bool needs_none = other.is_shrunk && !other.needs.type && !other.needs.op;
  return diagnoses == Diagnoses::equal && !needs_none &&
         (same_type || are_related(needy.call.type.dtype, other.call.type.dtype));
}

bool has_needs_of(const Signature& needy, const Signature& other, Diagnoses diagnoses) {
  if (!has_needed_arithmetic(needy, other, diagnoses)) return false;
  const Features& needs = needy.needs;
  const CallProfile& call = other.call;
  if ((needs.conditions & ~call.conditions) != 0) return false;
  // Training makes many kinds of call, but all on the world's communicator.
  if (call.training) return !needs.other_communicator;
  // Until a case has been shrunk, whatever its workers ran before counts as its earlier calls.
  const bool has_earlier_calls = call.has(Condition::several_calls) || !other.is_shrunk;
  // Which inputs expose a fault is partly luck, so that does not part two shrunk cases.
  const bool has_inexact_inputs = call.has(Condition::inexact_inputs) || other.is_shrunk;
  return (!needs.collective || needy.call.collective == call.collective) &&
         (!needs.in_place || call.has(Condition::in_place)) &&
         (!needs.inexact_inputs || has_inexact_inputs) &&
         (!needs.unusual_layout || has_unusual_layout(call)) &&
         (!needs.other_communicator || call.has(Condition::other_communicator)) &&
         (!needs.earlier_calls || has_earlier_calls);
}

}  // namespace

bool has_unusual_layout(const CallProfile& call) {
  return call.has(Condition::offset_buffers) || call.has(Condition::end_of_page);
}

Signature::Signature(const Case& tried, const Symptom& shown)
    : symptom(shown), call(tried, shown) {}

bool can_lead_to(const Symptom& first, const Symptom& second, const CallProfile& call) {
  if (alike(first, second)) return true;
  if (!first.is_violation()) return false;
  const CauseInfo& cause = info_of(first.cause);
  if (call.training) {
    // A trainer feeds each result into its next step, so one wrong call can break any property.
    return first.needs_restart || cause.corrupts_memory ||
           (is_about_values(first) && !second.needs_restart);
  }
  if (cause.corrupts_memory) return second.needs_restart;
  if (cause.affects_transfers) {
    if (second.property == Property::memory || second.property == Property::traffic) return false;
    // A message or a receive that is left over can stop a later call, or give it the wrong data.
    if (first.needs_restart) return true;
    return !second.needs_restart && !(is_about_values(second) && has_only_buffered_sends(call));
  }
  // A target that loses or repeats an input also sends the wrong amount.
  if (first.is_wrong_value())
    return is_about_values(second) || second.property == Property::traffic;
  return first.property == Property::replica_identity && second.property == Property::repeatability;
}

bool same_fault(const Signature& known, const Signature& other) {
  const Diagnoses diagnoses = compare_diagnoses(known, other);
  return symptoms_fit(known, other) && diagnoses != Diagnoses::different &&
         has_needs_of(known, other, diagnoses) && has_needs_of(other, known, diagnoses);
}

}  // namespace lockstep
