#pragma once

#include "properties/cases/scope.hpp"

// RapidCheck's generators, behind plain functions. The same seed gives the same case.
namespace lockstep {

/// Calls or a training run from the menu; empty if it offers neither.
std::optional<Case> random_case(const SupportedCases& supported, std::uint64_t seed);

/// Empty if the menu offers no type to train in.
std::optional<Case> random_training(const SupportedCases& supported, std::uint64_t seed,
                                    std::optional<Strategy> strategy = {});

}  // namespace lockstep
