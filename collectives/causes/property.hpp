#pragma once

#include <cstdint>

#include "collectives/support/names.hpp"

namespace lockstep {

/// What a target is held to. docs/properties.md defines each one.
enum class Property : std::uint8_t {
  result,
  replica_identity,
  traffic,
  memory,
  termination,
  protocol,
  repeatability,
  gradient_equivalence,
  shard_weighting,
  training_equivalence
};

/// A violation breaks what the target or its standard promises. A warning is legal but dangerous.
enum class Severity : std::uint8_t { violation, warning };

const Spellings& spellings(Property);
const Spellings& spellings(Severity);

}  // namespace lockstep
