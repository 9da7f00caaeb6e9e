#pragma once

#include "collectives/prover/trace.hpp"

namespace lockstep {

/// Fills in the ranks that did nothing in a round, and names the rows "start", "rs 1", "rs 2"...
std::vector<Trace::Row> whole_rows(const Trace& trace);
/// A line for each row, with each rank's buffer in brackets.
std::string format_rows(const std::vector<Trace::Row>& rows);

}  // namespace lockstep
