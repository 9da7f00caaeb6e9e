#pragma once

#include "properties/cases/scope.hpp"

// The systematic cases for one world size. Each aims at a kind of fault, none at a known one.
namespace lockstep {

enum class Stage : std::uint8_t {
  types,
  sizes,
  layouts,
  sequences,
  communicators,
  long_runs,
  traffic,
  large,
  training,
  random
};
const Spellings& spellings(Stage);

struct Planned {
  Stage stage;
  Case tried;
};

/// One small case for each type and operator of the scope, supported or not. The answers tell
/// the sweep what to spend its cases on.
std::vector<Planned> probes(const SupportedCases& supported);

/// Small cases come first, so that a first failure has little to shrink.
std::vector<Planned> sweep(const SupportedCases& supported);

}  // namespace lockstep
