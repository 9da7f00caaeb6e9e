#include "harness/runs/mpi_components.hpp"

#include <fmt/core.h>
#include <re2/re2.h>

namespace lockstep {
namespace {

/// Every communicator has these to fall back on, so naming one asks for nothing special.
constexpr std::array fallback_components{"base", "basic", "self", "inter", "libnbc", "monitoring"};

/// Returns Open MPI's parameters from all the places in which the user may have set them.
std::map<std::string, std::string> parameters_of(const Target& target,
                                                 const LaunchOptions& launch) {
  std::map<std::string, std::string> parameters;
  for (const auto& variables : {inherited_settings(), launch.environment, target.settings}) {
    for (const auto& [name, value] : variables) {
      if (name.starts_with(mca_variable_prefix))
        parameters[name.substr(mca_variable_prefix.size())] = value;
    }
  }
  for (const auto& [name, value] : launch.mca) parameters[name] = value;
  return parameters;
}

/// A component is asked for by listing it, by giving it a priority, or by choosing its algorithm.
std::set<std::string> components_asked_for(const std::map<std::string, std::string>& parameters) {
  static const RE2 form("coll_([a-z]+)_(priority|.*algorithm)");
  std::set<std::string> components;
  for (const auto& [name, value] : parameters) {
    std::string component;
    std::string setting;
    if (name == "coll" && !value.starts_with('^')) {
      std::ranges::copy(split(value, ','), std::inserter(components, components.end()));
      components.erase("tuned");
    }
    // A priority for `tuned`, which runs anyway, may be meant to turn it off.
    if (RE2::FullMatch(name, form, &component, &setting) && value != "0" &&
        !value.starts_with('-') && (component != "tuned" || setting != "priority"))
      components.insert(component);
  }
  std::erase_if(components,
                [](const std::string& one) { return contains(fallback_components, one); });
  return components;
}

/// Reads the priority of each component that offered to serve, from Open MPI's verbose output.
std::map<std::string, int> priorities_in(const std::string& output) {
  static const RE2 form("component available: (\\w+), priority: (\\d+)");
  std::map<std::string, int> priorities;
  re2::StringPiece rest(output);
  std::string component;
  for (int priority = 0; RE2::FindAndConsume(&rest, form, &component, &priority);)
    priorities[component] = priority;
  return priorities;
}

}  // namespace

std::vector<std::string> unused_components(const ProcessRunner& runner, const LaunchOptions& launch,
                                           const Scope& scope) {
  const Target& target = runner.target();
  if (target.kind != Target::Kind::library || !runner.library().starts_with("Open MPI")) return {};
  const std::set<std::string> asked = components_asked_for(parameters_of(target, launch));
  if (asked.empty()) return {};
  LaunchOptions verbose = launch;
  verbose.mca.emplace_back("coll_base_verbose", "10");
  verbose.verbose = false;
  const Nodes nodes =
      scope.nodes.empty() ? Nodes{} : std::ranges::max(scope.nodes, {}, [](const Nodes& one) {
        return std::pair(one.sizes.size() > 1, one.ranks());
      });
  const auto priorities = priorities_in(
      ProcessRunner(target, verbose)
          .start_up_output(nodes.empty() ? scope.worlds.back() : nodes.ranks(), nodes));
  // With no such lines at all, the launcher has not passed the output on, and nothing can be said.
  if (priorities.empty()) return {};
  std::vector<std::string> unused;
  for (const std::string& component : asked) {
    const auto own = priorities.find(component);
    if (own == priorities.end()) {
      const bool needs_nodes = component == "han" && nodes.sizes.size() < 2;
      unused.push_back(fmt::format("Open MPI's component {} (it {})", component,
                                   needs_nodes
                                       ? "does not run on one host; --nodes 2,2 pretends two"
                                       : "declined to run on these ranks"));
      continue;
    }
    for (const char* rival : {"han", "tuned", "basic"}) {
      if (asked.contains(rival) || !priorities.contains(rival) ||
          priorities.at(rival) <= own->second)
        continue;
      unused.push_back(
          fmt::format("Open MPI's component {0} ({1} has the higher priority; raise "
                      "coll_{0}_priority above {2})",
                      component, rival, priorities.at(rival)));
      break;
    }
  }
  return unused;
}

}  // namespace lockstep
