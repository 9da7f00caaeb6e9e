#pragma once

#include "properties/cases/scope.hpp"

// Random cases, made with RapidCheck. The same seed always gives the same case.
namespace lockstep {

/// Returns random calls or a training run. Returns nothing if the target supports neither.
std::optional<Case> random_case(const SupportedCases& supported, std::uint64_t seed);

/// Returns nothing if the target supports no type that the trainers can use.
std::optional<Case> random_training(const SupportedCases& supported, std::uint64_t seed,
                                    std::optional<Strategy> strategy = {});

}  // namespace lockstep
