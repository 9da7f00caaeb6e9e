#pragma once

#include "properties/cases/case.hpp"

namespace lockstep {

/// Words the symptom of a target that both does and declines the same kind of call, such as
/// "declined all_reduce of f32 sum as unsupported, though it has done such a call".
std::string describe_changed_answer(const Call& call, bool declined_now);

}  // namespace lockstep
