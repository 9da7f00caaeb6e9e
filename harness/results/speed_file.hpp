#pragma once

#include "harness/results/results_file.hpp"
#include "harness/results/speed_results.hpp"

namespace lockstep {

/// Adds `measurements`, `sweeps` and the rest to a `bench` or `import` document.
void add_to(Json& document, const SpeedResults& results);

/// Reads a `bench` or `import` document. Only `measurements` is required, so that another tool can
/// easily write one.
SpeedResults read_speed(const JsonField& document);

}  // namespace lockstep
