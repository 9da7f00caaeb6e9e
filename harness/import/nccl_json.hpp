#pragma once

#include "harness/import/import.hpp"

namespace lockstep {

/// Whether the text is one JSON object, as nccl-tests writes under -J, and not a log that starts
/// with a line of JSON.
bool is_nccl_json(std::string_view text);

/// Imports the run. It takes nothing from `env`, which holds the whole environment and so may hold
/// secrets.
void read_nccl_json(std::string_view text, LogContext& log);

}  // namespace lockstep
