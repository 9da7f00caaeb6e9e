#pragma once

#include "collectives/prover/trace.hpp"

namespace lockstep {

/// Returns the trace's rows with every rank filled in: a rank that did nothing in a round keeps its
/// previous contents. The rows are labelled "start", "rs 1", "rs 2" and so on.
std::vector<Trace::Row> filled_rows(const Trace& trace);
/// Formats a line for each row, with each rank's buffer in brackets.
std::string format_rows(const std::vector<Trace::Row>& rows);

}  // namespace lockstep
