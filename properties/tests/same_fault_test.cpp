#include "properties/findings/same_fault.hpp"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

/// A failure as the sweep meets it.
Signature met(const Symptom& symptom, const Call& call = {.count = 1000}) {
  return {{3, {call}}, symptom};
}

/// A failure that has been shrunk, and needs those features.
Signature shrunk(const Symptom& symptom, const Features& needs = {}, const Call& call = {}) {
  Signature signature({2, {call}}, symptom);
  signature.is_shrunk = true;
  signature.needs = needs;
  return signature;
}

Signature in_training(const Symptom& symptom) {
  return {{.ranks = 2, .training = TrainingCase{}}, symptom};
}

TEST(SameFault, DecidesEachPairInTheTable) {
  const Symptom wrong{.cause = Cause::wrong_value};
  const Symptom missing{.cause = Cause::missing_input};
  const Symptom doubled{.cause = Cause::doubled_input};
  const Symptom as_signed{.cause = Cause::compared_as_signed, .guess = Cause::compared_as_signed};
  const Symptom looks_signed{.cause = Cause::wrong_value, .guess = Cause::compared_as_signed};
  const Symptom looks_unsigned{.cause = Cause::wrong_value, .guess = Cause::compared_as_unsigned};
  const Symptom overflow{.cause = Cause::overflow, .severity = Severity::warning};
  const Symptom differ{Cause::ranks_differ};
  const Symptom hang{.cause = Cause::hang};
  const Symptom segfault{.cause = Cause::crash, .error_kind = "SIGSEGV"};
  const Symptom aborted{.cause = Cause::crash, .error_kind = "SIGABRT"};
  const Symptom overrun{Cause::out_of_bounds};
  const Symptom in_flight{Cause::buffer_in_flight};
  const Symptom unreceived{.cause = Cause::unreceived_message};
  const Symptom error{.cause = Cause::error_returned};
  const Symptom gradient{Cause::wrong_gradient};

  const Call in_place{.in_place = true};
  const Call gather{.collective = Collective::all_gather};
  const Call u32_max{.type = {DType::u32}, .op = Op::max};
  const Call u64_min{.type = {DType::u64}, .op = Op::min};
  const Call f16_sum{.type = {DType::f16}};
  const Call reversed{.group = Group::reversed};
  const Call twice{.repeat = 2};
  const Features arithmetic{.type = true, .op = true};

  const struct {
    const char* why;
    Signature known;
    Signature other;
    bool same;
  } table[] = {
      {"a fault that needs nothing fits any call", shrunk(missing), met(wrong, u64_min), true},
      {"it has what is needed", shrunk(missing, {.in_place = true}, in_place), met(wrong, in_place),
       true},
      {"it is out of place", shrunk(missing, {.in_place = true}, in_place), met(wrong), false},
      {"it is another collective", shrunk(missing, {.collective = true}, gather), met(wrong),
       false},
      {"it has exact inputs", shrunk(wrong, {.inexact_inputs = true}), met(wrong), false},
      {"its buffers are plain", shrunk(wrong, {.unusual_layout = true}), met(wrong), false},
      {"it is another type", shrunk(wrong, {.type = true}, f16_sum), met(wrong), false},
      {"one comparison is wrong for many types", shrunk(as_signed, arithmetic, u32_max),
       met(looks_signed, u64_min), true},
      {"the opposite mistake is another fault", shrunk(as_signed, arithmetic, u32_max),
       met(looks_unsigned, u64_min), false},
      {"a wrong comparison is always recognised", shrunk(as_signed, arithmetic, u32_max),
       met(wrong, u32_max), false},
      {"a lost input can look like a wrong comparison", shrunk(missing), met(looks_signed, u32_max),
       true},

      {"two shrunk cases agree", shrunk(missing), shrunk(missing, {}, {.count = 4097}), true},
      {"their diagnoses differ", shrunk(missing), shrunk(doubled), false},
      {"rare values of one type look different each time", shrunk(wrong, {.type = true}, f16_sum),
       shrunk({Cause::special_value}, arithmetic, {.type = {DType::f16}, .op = Op::max}), true},
      {"only one needs to be in place", shrunk(missing),
       shrunk(missing, {.in_place = true}, in_place), false},
      {"only one needs its type", shrunk(missing), shrunk(missing, {.type = true}, f16_sum), false},
      {"one cause in related types", shrunk(as_signed, arithmetic, u32_max),
       shrunk(as_signed, arithmetic, u64_min), true},
      {"one cause in unrelated types", shrunk(missing, {.type = true}, f16_sum),
       shrunk(missing, arithmetic, u64_min), false},

      {"wrong values part the ranks", shrunk(missing), met(differ), true},
      {"parted ranks make no value wrong", shrunk(differ), met(wrong), false},
      {"a wrong value can look like an overflow", shrunk(missing), met(overflow), true},
      {"a warning explains no violation", met(overflow), met(wrong), false},
      {"a wrong value explains no hang", shrunk(missing), met(hang), false},
      {"two signals are two faults", shrunk(segfault), met(aborted), false},
      {"a stray write can crash", shrunk(overrun), met(segfault), true},
      {"a stray write explains no wrong value", shrunk(overrun), met(wrong), false},
      {"a large send reads its buffer late", shrunk(in_flight), met(wrong), true},
      {"a small send is copied at once", shrunk(in_flight), met(wrong, {}), false},
      {"a message that is left over can hang a call", shrunk(unreceived), met(hang), true},
      {"an error explains nothing else", shrunk(error), met(hang), false},

      {"a mix-up of communicators can do anything",
       shrunk(missing, {.other_communicator = true}, reversed), met(hang, reversed), true},
      {"but not on the world's communicator",
       shrunk(missing, {.other_communicator = true}, reversed), met(wrong), false},
      {"a mix-up of calls can stop a sequence", shrunk(missing, {.earlier_calls = true}, twice),
       met(hang, twice), true},
      {"but not a single call", shrunk(missing, {.earlier_calls = true}, twice), met(hang), false},
      {"each sequence has its own diagnosis", shrunk(missing, {.earlier_calls = true}, twice),
       shrunk(doubled, {.earlier_calls = true}, twice), true},

      {"a wrong sum gives a wrong gradient", shrunk(missing), in_training(gradient), true},
      {"training takes no maximum", shrunk(wrong, {.op = true}, u32_max), in_training(gradient),
       false},
      {"a trainer's fault explains no plain call", in_training(differ), met(differ), false}};
  for (const auto& row : table) EXPECT_EQ(same_fault(row.known, row.other), row.same) << row.why;
}

}  // namespace
}  // namespace lockstep
