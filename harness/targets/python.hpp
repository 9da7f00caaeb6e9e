#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// Returns the command that runs a module of our package `lockstep_torch`, such as "script.launch",
/// under the user's interpreter. An empty `python` stands for the python3 on the PATH.
///
/// Throws UsageError if the user has named an interpreter that does not exist, and EnvironmentError
/// if there is no default one.
std::vector<std::string> python_command(const std::string& python, const std::string& module);

}  // namespace lockstep
