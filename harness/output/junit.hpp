#pragma once

#include "harness/results/script_file.hpp"

namespace lockstep {

/// Writes JUnit XML, with a suite for each target and a test case for each property that applied to
/// it.
std::string format_junit(const std::vector<TargetResult>& results, bool strict);
/// A script has one test case for each of its checks.
std::string format_junit(const ScriptResult& result, bool allow_skips);

}  // namespace lockstep
