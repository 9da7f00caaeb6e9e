#include "harness/supervisor/launch_plan.hpp"

#include <unistd.h>

#include <cstdlib>

#include <fmt/core.h>
#include <filesystem>
#include "harness/control/cores.hpp"
#include "harness/targets/installation.hpp"

namespace lockstep {
namespace {

/// Sets Open MPI's parameters through the environment, so that they reach it under any launcher.
class OpenMpiSettings {
 public:
  OpenMpiSettings(const std::vector<Setting>& given, std::vector<Setting>& environment)
      : environment_(environment) {
    for (const auto& [name, value] : given) set(name, value);
    // Open MPI silently ignores a forced algorithm unless dynamic rules are turned on.
    std::vector<Setting> all = inherited_settings();
    all.insert(all.end(), environment.begin(), environment.end());
    const bool forces = std::any_of(all.begin(), all.end(), [](const Setting& one) {
      return one.first.starts_with(mca_variable_prefix + "coll_tuned_") &&
             one.first.find("_algorithm") != std::string::npos;
    });
    if (forces) set_default("coll_tuned_use_dynamic_rules", "1");
  }

  std::optional<std::string> get(const std::string& name) const {
    for (auto entry = environment_.rbegin(); entry != environment_.rend(); ++entry) {
      if (entry->first == mca_variable_prefix + name) return entry->second;
    }
    const char* value = std::getenv((mca_variable_prefix + name).c_str());
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }

  void set(const std::string& name, const std::string& value) {
    environment_.emplace_back(mca_variable_prefix + name, value);
  }

  /// Sets the parameter unless the user has set it.
  void set_default(const std::string& name, const std::string& value) {
    if (!get(name)) set(name, value);
  }

 private:
  std::vector<Setting>& environment_;
};

void configure_open_mpi(LaunchPlan& plan, const LaunchOptions& options,
                        const Assignment& assignment, bool monitored, bool spins) {
  OpenMpiSettings settings(options.mca, plan.environment);
  settings.set_default("mpi_yield_when_idle", spins ? "0" : "1");
  // The settings below use the launch's folder, which other machines do not have.
  if (!options.control_address.empty()) return;
  // A killed launch cannot remove its own files, so they go in the folder that the keeper removes.
  const std::string& folder = assignment.folder;
  if (assignment.launches_nodes()) {
    plan.environment.emplace_back("TMPDIR", folder);  // lockstep-node-agent shares it out.
  } else {
    for (const char* name : {"orte_tmpdir_base", "btl_vader_backing_directory",
                             "osc_sm_backing_directory", "osc_rdma_backing_directory"})
      settings.set_default(name, folder);
  }
  if (!options.has_launcher()) {
    // On one machine only shared memory is needed, and probing for other transports doubles the
    // launch time.
    if (!settings.get("pml") && !settings.get("mtl")) {
      settings.set("pml", "ob1");
      settings.set_default("btl", "self,vader");
    }
    settings.set_default("oob_tcp_if_include", "lo");
    // These plug-ins load X11 and ICU into every process, which takes a fifth of a launch.
    if (std::getenv("HWLOC_PLUGINS_BLACKLIST") == nullptr)
      plan.environment.emplace(plan.environment.begin(), "HWLOC_PLUGINS_BLACKLIST",
                               "hwloc_gl,hwloc_opencl,hwloc_xml_libxml");
  }
  if (!monitored) return;
  if (const auto pml = settings.get("pml"); pml && !pml->starts_with('^'))
    settings.set("pml", *pml + ",monitoring");
  // Monitoring messages also turns on the monitoring of one-sided windows, which breaks windows in
  // shared memory.
  if (const std::string osc = settings.get("osc").value_or("^"); osc.empty() || osc[0] == '^')
    settings.set("osc", osc.size() > 1 ? osc + ",monitoring" : "^monitoring");
  settings.set("pml_monitoring_enable", "2");
  settings.set("pml_monitoring_enable_output", "3");
  settings.set("pml_monitoring_filename", folder + "/traffic");
}

/// Returns the flags with which mpiexec starts a daemon for each pretended node, all on this
/// machine. MPI then sends between those nodes as it would between real ones.
std::vector<std::string> node_flags(const Nodes& nodes, bool open_mpi, LaunchPlan& plan,
                                    const LaunchOptions& options) {
  std::vector<std::string> hosts;
  if (!open_mpi) {
    // Hydra looks up every name, so these are addresses on the loopback interface.
    for (const int size : nodes.sizes)
      hosts.push_back(fmt::format("127.0.{}.{}:{}", hosts.size() / 250, hosts.size() % 250 + 1,
                                  nodes.cyclic ? 1 : size));
    return {"-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", joined(hosts, ",")};
  }
  for (const int size : nodes.sizes)
    hosts.push_back(fmt::format("{}:{}", node_name(static_cast<int>(hosts.size())), size));
  OpenMpiSettings settings(options.mca, plan.environment);
  if (!settings.get("pml") && !settings.get("mtl")) settings.set_default("btl", "self,vader,tcp");
  settings.set_default("btl_tcp_if_include", "lo");
  settings.set("if_base_do_not_resolve", "1");
  settings.set("plm_rsh_no_tree_spawn", "1");
  // The daemons of one machine would fight over the file in which each shares its hardware's map.
  settings.set("rtc", "^hwloc");
  // Open MPI cuts the agent's name at spaces, so its folder goes on the PATH.
  const std::filesystem::path agent = module_path("lockstep-node-agent");
  const char* path = std::getenv("PATH");
  settings.set("plm_rsh_agent", agent.filename());
  plan.environment.emplace_back(
      "PATH", agent.parent_path().string() + ":" + (path != nullptr ? path : "/usr/bin:/bin"));
  return {"--host", joined(hosts, ","), "--map-by", nodes.cyclic ? "node" : "slot"};
}

std::vector<std::string> user_launcher_command(const std::string& launcher, int ranks) {
  std::vector<std::string> words = split_command(launcher);
  constexpr std::string_view mark = "{ranks}";
  for (std::string& word : words) {
    for (std::size_t at = 0; (at = word.find(mark, at)) != std::string::npos;) {
      word.replace(at, mark.size(), std::to_string(ranks));
    }
  }
  return words;
}

std::vector<std::string> mpiexec_command(const LaunchOptions& options, int ranks) {
  const MpiBuild& mpi = find_mpi(options.mpi);
  const bool open_mpi = mpi.flavour == "openmpi";
  // Lockstep may have been built on another machine. If mpiexec is not where it was then, it is
  // looked up in PATH.
  const bool is_installed = ::access(mpi.launcher.c_str(), X_OK) == 0;
  std::vector<std::string> words{is_installed ? mpi.launcher : split(mpi.launcher, '/').back()};
  const auto add = [&](const std::vector<std::string>& more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  if (open_mpi && ::geteuid() == 0) add({"--allow-run-as-root"});
  if (open_mpi) add({"--oversubscribe", "--bind-to", "none"});
  if (!options.hostfile.empty()) add({open_mpi ? "--hostfile" : "-f", options.hostfile});
  if (!options.hostfile.empty() && open_mpi) {
    // Otherwise a small world would fit on the first machine and never use the network.
    add({"--map-by", "node"});
    if (std::getenv("LD_LIBRARY_PATH") != nullptr) add({"-x", "LD_LIBRARY_PATH"});
  }
  add({"-n", std::to_string(ranks)});
  return words;
}

std::string worker_for(const Assignment& assignment, const LaunchOptions& options) {
  // A proof moves no data, so it runs on the host whatever the target's backend is.
  const bool proves = assignment.role == Assignment::Role::prove;
  const BackendTraits& traits = traits_of(proves ? Backend::threads : assignment.target.backend);
  const bool one_per_mpi = traits.start == BackendTraits::Start::mpiexec;
  std::string path =
      module_path(traits.worker + (one_per_mpi ? find_mpi(options.mpi).flavour : ""));
  if (!traits.missing_worker_error.empty() && ::access(path.c_str(), F_OK) != 0)
    throw EnvironmentError(traits.missing_worker_error);
  return path;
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

LaunchPlan plan_launch(Assignment assignment, const LaunchOptions& options, bool monitored) {
  const Target& target = assignment.target;
  LaunchPlan plan{.environment = options.environment};
  plan.environment.insert(plan.environment.end(), target.settings.begin(), target.settings.end());
  // A library can be loaded without starting MPI, so on this machine only a run needs a launcher.
  const bool on_mpi =
      target.uses_mpi() && (assignment.role == Assignment::Role::run || assignment.launched);
  if (assignment.launched && !options.launcher.empty()) {
    plan.command = user_launcher_command(options.launcher, assignment.ranks);
  } else if (assignment.launched || on_mpi) {
    plan.command = mpiexec_command(options, assignment.ranks);
  } else if (!assignment.one_process) {
    plan.copies = assignment.ranks;
  }
  const bool open_mpi = target.uses_mpi() && find_mpi(options.mpi).flavour == "openmpi";
  if (on_mpi && assignment.launches_nodes())
    std::ranges::move(node_flags(assignment.nodes, open_mpi, plan, options),
                      std::back_inserter(plan.command));
  plan.command.push_back(worker_for(assignment, options));
  plan.grace_milliseconds = assignment.launched ? 3000 : 0;
  plan.hides_allocation = !assignment.launched;

  if (target.uses_mpi() && !open_mpi && !options.mca.empty())
    throw UsageError("--mca sets Open MPI's parameters, but this check runs on MPICH");
  const bool spins =
      options.timed && (assignment.ranks <= usable_cores() || !options.control_address.empty());
  if (on_mpi && open_mpi) configure_open_mpi(plan, options, assignment, monitored, spins);
  if (on_mpi && !open_mpi && spins) plan.environment.emplace_back("LOCKSTEP_SPIN", "1");
  if (on_mpi && !open_mpi && !assignment.launched && std::getenv("UCX_TLS") == nullptr)
    plan.environment.emplace_back("UCX_TLS", "self,sm");

  if (assignment.launched) {
    for (const Setting& setting : inherited_settings()) {
      if (setting.first.starts_with("NCCL_")) assignment.environment.push_back(setting);
    }
    assignment.environment.insert(assignment.environment.end(), plan.environment.begin(),
                                  plan.environment.end());
  }
  plan.environment.emplace_back(Assignment::variable, encode(assignment));
  return plan;
}

}  // namespace lockstep
