#pragma once

#include "properties/check_report.hpp"

namespace lockstep {

/// Writes world sizes as `--ranks` takes them.
std::string world_list(const std::set<int>& worlds);

/// Says what the cases of a check had in them, and what it measured: thresholds and traffic.
std::vector<std::string> coverage_lines(const CheckReport& report, bool simulated);

}  // namespace lockstep
