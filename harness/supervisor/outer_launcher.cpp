#include "harness/supervisor/outer_launcher.hpp"

#include <sched.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>

#include <fmt/core.h>

#include "collectives/support/leading_number.hpp"
#include "collectives/support/names.hpp"
#include "harness/supervisor/launch_plan.hpp"
#include "harness/targets/launchers.hpp"

namespace lockstep {
namespace {

int number_in_variable(const std::string& variable, int otherwise) {
  const char* text = std::getenv(variable.c_str());
  return text != nullptr ? leading_number(text) : otherwise;
}

/// Removes the outer launcher's variables, but keeps the user's own settings. Otherwise the next
/// mpirun would refuse to start, and its ranks would join the old world.
void clear_launcher_variables() {
  for (const auto& [name, value] : inherited_settings()) {
    const bool is_users_setting = (is_tuning(name) && name != "OMPI_MCA_mpi_oversubscribe") ||
                                  name.starts_with("OMPI_ALLOW_");
    if (is_users_setting) continue;
    for (const LauncherVariables& launcher : known_launchers()) {
      for (const std::string& prefix : launcher.launch_prefixes) {
        if (name.starts_with(prefix)) ::unsetenv(name.c_str());
      }
    }
  }
  // Otherwise the next srun would wait for the resources that this copy holds.
  ::setenv("SLURM_OVERLAP", "1", 1);
}

void use_all_cores() {
  // The launcher gave this copy one rank's share of the cores.
  cpu_set_t all;
  std::memset(&all, 0xff, sizeof all);
  ::sched_setaffinity(0, sizeof all, &all);
}

/// This process's place among the copies that the outer launcher started. It is a fact about the
/// whole process, so it is global.
struct LaunchedCopy {
  int number = 0;
  int copies = 1;
  /// Why even the first copy cannot launch the ranks; empty if it can.
  std::string launch_error{};
} this_copy;

}  // namespace

void take_over_launch(std::vector<std::string>& arguments) {
  const std::vector<LauncherVariables>& launchers = known_launchers();
  const auto launcher =
      std::find_if(launchers.begin(), launchers.end(), [](const LauncherVariables& one) {
        return number_in_variable(one.rank, -1) >= 0 && number_in_variable(one.world, 0) > 0;
      });
  // One task of srun is how a shell or a job script is started, and needs no help.
  if (launcher == launchers.end() ||
      (number_in_variable(launcher->world, 0) == 1 && launcher->set_by_srun))
    return;
  const int number = number_in_variable(launcher->rank, 0);
  const int world = number_in_variable(launcher->world, 0);
  const bool spread =
      number_in_variable(launcher->local_world,
                         number_in_variable(slurm_variables().nodes, 1) > 1 ? 0 : world) < world;
  const bool by_srun = std::getenv(launcher->local_world.c_str()) == nullptr &&
                       number_in_variable(slurm_variables().world, 0) == world;
  clear_launcher_variables();
  use_all_cores();
  if (world == 1 || arguments.empty() || std::getenv("LOCKSTEP_EVERY_COPY") != nullptr) return;

  this_copy = {number, world};
  const auto given = [&](std::string_view flag) {
    return std::any_of(arguments.begin(), arguments.end(), [&](const std::string& word) {
      return std::string_view(word).substr(0, word.find('=')) == flag;
    });
  };
  const bool takes_ranks = contains(std::array{"check", "bench", "train"}, arguments[0]);
  if (takes_ranks && !given("--ranks"))
    arguments.insert(arguments.begin() + 1, {"--ranks", std::to_string(world)});
  if (given("--launcher") || given("--hostfile")) return;
  if ((takes_ranks || arguments[0] == "replay") && by_srun && given("--control-address")) {
    arguments.insert(arguments.begin() + 1, {"--launcher", "srun --ntasks {ranks}"});
  } else if (takes_ranks && spread) {
    this_copy.launch_error = fmt::format(
        "Lockstep restarts its ranks after a hang or crash, so it must launch them itself. For "
        "several machines, {}",
        by_srun ? "give --control-address, by which the others reach the first"
                : "start it once, with --control-address and --hostfile or --launcher");
  }
}

int launched_copies() { return this_copy.copies; }

void leave_ranks_to_first_copy() {
  const LaunchedCopy copy = std::exchange(this_copy, {});
  if (copy.copies == 1) return;
  if (copy.number != 0) {
    throw LeftToFirstCopy{fmt::format(
        "copy {} of {} has judged nothing: copy 0 launches the ranks and gives the verdict",
        copy.number, copy.copies)};
  }
  if (!copy.launch_error.empty()) throw UsageError(copy.launch_error);
  std::fputs(
      fmt::format("lockstep: {} copies were started; this one launches the ranks\n", copy.copies)
          .c_str(),
      stderr);
}

}  // namespace lockstep
