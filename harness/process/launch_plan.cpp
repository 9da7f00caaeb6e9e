#include "harness/process/launch_plan.hpp"

#include <unistd.h>

#include <cstdlib>

#include "harness/installation.hpp"
#include "harness/process/cores.hpp"

namespace lockstep {
namespace {

/// Open MPI's settings go by the environment, so that they reach it under any launcher.
class OpenMpiSettings {
 public:
  OpenMpiSettings(const std::vector<Setting>& given, std::vector<Setting>& environment)
      : environment_(environment) {
    for (const auto& [name, value] : given) set(name, value);
    // Without this, a forced algorithm is ignored in silence.
    const bool forces = std::any_of(environment.begin(), environment.end(), [](const Setting& one) {
      return one.first.starts_with("OMPI_MCA_coll_tuned_") &&
             one.first.find("_algorithm") != std::string::npos;
    });
    if (forces) suggest("coll_tuned_use_dynamic_rules", "1");
  }

  std::optional<std::string> get(const std::string& name) const {
    for (auto entry = environment_.rbegin(); entry != environment_.rend(); ++entry) {
      if (entry->first == prefix + name) return entry->second;
    }
    const char* value = std::getenv((prefix + name).c_str());
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }

  void set(const std::string& name, const std::string& value) {
    environment_.emplace_back(prefix + name, value);
  }

  /// Yields to the user's own.
  void suggest(const std::string& name, const std::string& value) {
    if (!get(name)) set(name, value);
  }

 private:
  static constexpr const char* prefix = "OMPI_MCA_";
  std::vector<Setting>& environment_;
};

void configure_open_mpi(LaunchPlan& plan, const LaunchOptions& options, const std::string& folder,
                        bool monitored, bool spins) {
  OpenMpiSettings settings(options.mca, plan.environment);
  settings.suggest("mpi_yield_when_idle", spins ? "0" : "1");
  // A killed launch cannot remove its own files, so they go where the keeper will.
  for (const char* name : {"orte_tmpdir_base", "btl_vader_backing_directory",
                           "osc_sm_backing_directory", "osc_rdma_backing_directory"}) {
    settings.suggest(name, folder);
  }
  if (options.launcher.empty()) {
    // On one machine shared memory is all there is, and probing for more doubles the launch time.
    if (!settings.get("pml") && !settings.get("mtl")) {
      settings.set("pml", "ob1");
      settings.suggest("btl", "self,vader");
    }
    settings.suggest("oob_tcp_if_include", "lo");
  }
  if (!monitored) return;
  if (const auto pml = settings.get("pml"); pml && !pml->starts_with('^'))
    settings.set("pml", *pml + ",monitoring");
  settings.set("pml_monitoring_enable", "2");
  settings.set("pml_monitoring_enable_output", "3");
  settings.set("pml_monitoring_filename", folder + "/traffic");
}

std::vector<std::string> users_launcher(const std::string& launcher, int ranks) {
  std::vector<std::string> words = split_command(launcher);
  constexpr std::string_view mark = "{ranks}";
  for (std::string& word : words) {
    for (std::size_t at = 0; (at = word.find(mark, at)) != std::string::npos;) {
      word.replace(at, mark.size(), std::to_string(ranks));
    }
  }
  return words;
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char letter = command[i];
    const bool space = quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0;
    if (!space && !in_word) words.emplace_back();
    in_word = !space;
    if (space) continue;
    if (letter == '\\' && quote != '\'' && i + 1 < command.size()) {
      words.back() += command[++i];
    } else if (quote != 0 ? letter == quote : letter == '\'' || letter == '"') {
      quote = quote != 0 ? '\0' : letter;
    } else {
      words.back() += letter;
    }
  }
  if (quote != 0) throw UsageError("--launcher: a quote is not closed");
  return words;
}

LaunchPlan plan_launch(const Assignment& assignment, const LaunchOptions& options, bool monitored) {
  const Target& target = assignment.target;
  LaunchPlan plan{.environment = options.environment};
  plan.environment.insert(plan.environment.end(), target.settings.begin(), target.settings.end());
  plan.environment.emplace_back(Assignment::variable, encode(assignment));
  const bool describes = assignment.role == Assignment::Role::describe;
  const bool proves = assignment.role == Assignment::Role::prove;
  if (!target.uses_mpi() || proves) {
    const bool gpu = target.uses_gpu() && !proves;
    plan.command = {module_path(gpu ? "lockstep-worker-cuda" : "lockstep-worker")};
    if (gpu && ::access(plan.command[0].c_str(), F_OK) != 0)
      throw EnvironmentError("no GPU backend: this Lockstep was built where there was no nvcc");
    plan.copies = assignment.one_process ? 1 : assignment.ranks;
    return plan;
  }

  const MpiBuild& mpi = find_mpi(options.mpi);
  const bool open_mpi = mpi.flavour == "openmpi";
  if (!open_mpi && !options.mca.empty())
    throw UsageError("--mca sets Open MPI's parameters, but this check runs on MPICH");
  if (describes) {
    // No launcher: a library can be loaded without starting MPI.
  } else if (!options.launcher.empty()) {
    plan.command = users_launcher(options.launcher, assignment.ranks);
    plan.grace_milliseconds = 3000;
  } else {
    plan.command = {mpi.launcher};
    if (open_mpi) plan.command.insert(plan.command.end(), {"--oversubscribe", "--bind-to", "none"});
    if (open_mpi && ::geteuid() == 0) plan.command.emplace_back("--allow-run-as-root");
    plan.command.insert(plan.command.end(), {"-n", std::to_string(assignment.ranks)});
  }
  plan.command.push_back(module_path("lockstep-worker-" + mpi.flavour));

  const bool spins = options.timed && assignment.ranks <= usable_cores();
  if (open_mpi && !describes)
    configure_open_mpi(plan, options, assignment.folder, monitored, spins);
  if (!open_mpi && spins) plan.environment.emplace_back("LOCKSTEP_SPIN", "1");
  if (!open_mpi && options.launcher.empty() && std::getenv("UCX_TLS") == nullptr) {
    plan.environment.emplace_back("UCX_TLS", "self,sm");
  }
  return plan;
}

}  // namespace lockstep
