#pragma once

#include "collectives/prover/trace.hpp"

namespace lockstep {

/// Draws a vertical line for each rank, with time running down it, and an arrow for each message.
/// `rows` must come from `filled_rows`.
std::string format_svg(const std::string& title, const std::vector<Trace::Row>& rows,
                       const std::vector<Trace::Message>& messages);

}  // namespace lockstep
