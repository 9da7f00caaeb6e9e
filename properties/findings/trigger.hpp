#pragma once

#include "properties/cases/scope.hpp"
#include "properties/findings/finding.hpp"

namespace lockstep {

/// What a fault needs in order to show: whatever shrinking could not take out of its case.
struct Trigger {
  Trigger(const Finding& finding, const SupportedCases& supported);

  /// Whether the call, in its case, has all of that but perhaps the type and the operator.
  bool met_by(const Case& tried, const Call& call) const;
  bool arithmetic_met_by(const Call& call) const;
  /// Both need the same things, but perhaps for the family of inputs.
  bool same_as(const Trigger& other) const;

  Call example;
  bool collective = false;
  bool type = false;
  bool op = false;
  bool in_place = false;
  bool inexact = false;
  bool layout = false;
  bool group = false;
  bool sequence = false;
};

/// Types that one slip could well break together: of one kind, or of one width.
bool kindred(DType a, DType b);

}  // namespace lockstep
