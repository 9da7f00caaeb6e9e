#pragma once

#include "properties/cases/scope.hpp"

namespace lockstep {

/// The ways to make a case simpler, in the order they are tried. The count comes last, because a
/// case with many elements is the likeliest to go on failing while all else changes.
enum class Simplification : std::uint8_t { calls, conditions, arithmetic, ranks, size };
constexpr int simplifications = 5;

/// Returns simpler cases that the target supports and the scope allows, with the largest
/// simplification first.
std::vector<Case> simplify(const Case& tried, Simplification way, const SupportedCases& supported);

}  // namespace lockstep
