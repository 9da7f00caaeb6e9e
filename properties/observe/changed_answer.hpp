#pragma once

#include "properties/cases/case.hpp"

namespace lockstep {

constexpr const char* changed_answer_cause = "declined-but-supported";

/// "declined f32 sum as unsupported, though it has done such a call", or the other way round.
std::string describe_changed_answer(const Call& call, bool declined_now);

}  // namespace lockstep
