#include "harness/targets/python.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "collectives/support/errors.hpp"
#include "collectives/support/text.hpp"
#include "harness/targets/installation.hpp"

namespace lockstep {
namespace {

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
}

bool can_run(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_program(program);
  const char* folders = std::getenv("PATH");
  for (const std::string& folder : split(folders != nullptr ? folders : "", ':')) {
    if (is_program(std::filesystem::path(folder) / program)) return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> python_command(const std::string& python, const std::string& module) {
  const std::string program = python.empty() ? "python3" : python;
  if (can_run(program)) return {program, module_path("python/start.py"), module};
  const std::string mend =
      "name the interpreter that has your PyTorch, as in --python env/bin/python";
  if (python.empty()) throw EnvironmentError("there is no python3 on the PATH; " + mend);
  throw UsageError("--python: '" + python + "' is not a program; " + mend);
}

}  // namespace lockstep
