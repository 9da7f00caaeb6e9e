#include "harness/supervisor/python_server.hpp"

#include <filesystem>

#include <fmt/core.h>

#include "collectives/support/stopwatch.hpp"
#include "harness/targets/python.hpp"

namespace lockstep {
namespace {

void require_python_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored)) return;
  const std::filesystem::path folder = path.parent_path();
  std::vector<std::string> names;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder.empty() ? "." : folder, ignored)) {
    if (entry.path().extension() == ".py") names.push_back(entry.path().stem());
  }
  const std::string meant = near_miss(path.stem().string(), names);
  throw UsageError(
      fmt::format("there is no file '{}'; {}", path.string(),
                  meant.empty() ? "give the path of a Python file, not the name of a module"
                                : fmt::format("did you mean '{}.py'?", (folder / meant).string())));
}

std::string folder_for_temporaries() {
  std::error_code error;
  const auto folder = std::filesystem::temp_directory_path(error);
  return error ? "/tmp" : folder.string();
}

}  // namespace

PythonServer::PythonServer(const Target& target, const LaunchOptions& options)
    : address_("@lockstep-python-" + random_hex()),
      keeper_(folder_for_temporaries(), options.verbose) {
  if (!target.library.empty()) require_python_file(target.library);
  LaunchPlan plan{.command = python_command(options.python, "targets.server"),
                  .environment = options.environment};
  plan.command.insert(plan.command.end(), {address_, keeper_.folder()});
  plan.environment.insert(plan.environment.end(), target.settings.begin(), target.settings.end());
  // What a rank has printed must not be lost when it is killed.
  plan.environment.emplace_back("PYTHONUNBUFFERED", "1");
  keeper_.start(plan);
  await_start(plan.command[0], options.launch_timeout);
}

void PythonServer::await_start(const std::string& python, double seconds) {
  const Stopwatch watch;
  std::error_code ignored;
  while (!std::filesystem::exists(keeper_.folder() + "/ready", ignored)) {
    std::vector<pollfd> sources{{keeper_.lifeline(), POLLIN, 0}, {keeper_.output(), POLLIN, 0}};
    poll_interruptibly(sources, 0.01);
    keeper_.read_output();
    if (sources[0].revents != 0) {
      const std::string output = keeper_.recent_output();
      throw EnvironmentError(fmt::format(
          "{} cannot import PyTorch; name a Python 3.9 or later that has it with --python PATH\n{}",
          python, output.empty() ? "it " + keeper_.read_report() : output));
    }
    if (watch.seconds() > seconds) {
      throw EnvironmentError(
          fmt::format("{} has not imported PyTorch after {:g} s; --launch-timeout allows more",
                      python, seconds));
    }
  }
}

}  // namespace lockstep
