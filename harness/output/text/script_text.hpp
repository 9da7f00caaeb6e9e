#pragma once

#include "harness/output/text/console.hpp"
#include "harness/results/script_file.hpp"

namespace lockstep {

std::string format_mistake(const std::string& script, const script::Mistake& mistake);
/// Returns the findings, a line for each check, and the verdict.
std::string format_script_result(const ScriptResult& result, bool allow_skips);

}  // namespace lockstep
