#include "harness/runs/target_loading.hpp"

#include <fmt/core.h>

#include "harness/supervisor/outer_launcher.hpp"

namespace lockstep {

std::list<ProcessRunner> load_targets(const std::vector<std::string>& spellings,
                                      const LaunchOptions& launch, const LoadingRules& rules) {
  const auto unless_missing = [&](const std::string& spelling, const std::function<void()>& load) {
    try {
      load();
    } catch (const EnvironmentError& error) {
      if (rules.left_out == nullptr) throw;
      if (launch.has_launcher() && dynamic_cast<const LaunchError*>(&error) != nullptr) {
        return rules.left_out->push_back(
            {.target = spelling,
             .incomplete_reason = std::string("could not run: ") + error.what()});
      }
      if (!rules.allow_skips) throw;
      rules.left_out->push_back({.target = spelling,
                                 .unjudged = {"this target (" + split(error.what(), '\n')[0] + ")"},
                                 .skips_allowed = true});
    }
  };
  std::vector<Target> targets;
  std::set<std::string> seen;
  for (const std::string& spelling : spellings) {
    if (seen.insert(spelling).second || rules.keeps_repeats)
      unless_missing(spelling, [&] { targets.push_back(parse_target(spelling, launch.mpi)); });
  }
  for (const Target& target : targets) {
    if (rules.require) rules.require(target);
    if (!launch.timed || !target.traits().simulated) continue;
    throw UsageError(fmt::format(
        "'{}' is never timed, because simulated GPUs say nothing about the speed of real ones. "
        "Leave out @sim, or write @cuda for a kernel, on a machine with GPUs",
        target.spelling));
  }
  const bool any_mpi =
      std::any_of(targets.begin(), targets.end(), [](const Target& t) { return t.uses_mpi(); });
  if (!any_mpi && !launch.mca.empty())
    throw UsageError("--mca applies to targets that run on MPI, and none is named");
  const auto is_mpi_function = [](const Target& t) {
    return t.uses_mpi() && t.kind == Target::Kind::function;
  };
  const FunctionOptions& function = launch.function;
  if (std::ranges::none_of(targets, is_mpi_function) &&
      (function.world_only || !function.initialiser.empty() || !function.finaliser.empty()))
    throw UsageError(
        "--init, --fini and --world-only are for a target of the form mpi:LIB.so:SYMBOL, and none "
        "is named");
  if (!launch.launcher.empty() && !launch.hostfile.empty())
    throw UsageError("give --launcher or --hostfile, not both");
  if (!launch.hostfile.empty() && launch.control_address.empty())
    throw UsageError("--hostfile needs --control-address, by which those machines reach this one");
  if (!launch.control_address.empty() && !launch.has_launcher())
    throw UsageError("--control-address needs --hostfile or --launcher");
  // With a launcher, loading a target is already a launch.
  if (launch.has_launcher()) prepare_to_launch(launch);
  std::list<ProcessRunner> runners;
  for (const Target& target : targets) {
    unless_missing(target.spelling, [&] {
      if (runners.emplace_back(target, launch).is_launched() || !launch.has_launcher()) return;
      throw UsageError(
          fmt::format("'{}' runs on one machine only; --launcher and --hostfile are for MPI, NCCL "
                      "and black boxes",
                      target.spelling));
    });
  }
  const auto compresses = [](const ProcessRunner& runner) {
    return runner.capabilities().lossy.has_value();
  };
  if (launch.roundings > 0 && !launch.lossy && std::ranges::none_of(runners, compresses))
    throw UsageError("--roundings needs --lossy, or a plug-in that declares its format");
  return runners;
}

bool covers_any(const Lossy& lossy, const std::vector<Collective>& collectives,
                const std::vector<DType>& dtypes, const std::vector<Op>& ops) {
  for (const Collective collective : collectives) {
    for (const DType dtype : dtypes) {
      if (std::ranges::any_of(ops, [&](Op op) { return lossy.covers(collective, dtype, op); }))
        return true;
    }
  }
  return false;
}

void require_lossy_call(const LaunchOptions& launch, const std::vector<Collective>& collectives,
                        const std::vector<DType>& dtypes, const std::vector<Op>& ops) {
  if (!launch.lossy || covers_any(*launch.lossy, collectives, dtypes, ops)) return;
  throw UsageError(fmt::format(
      "--lossy {} covers none of the calls that were asked for. It is for sums and averages of "
      "f64, f32, bf16 and f16, other than the format on the wire",
      spelling_of(*launch.lossy)));
}

void prepare_to_launch(const LaunchOptions& launch) {
  leave_ranks_to_first_copy();
  if (launch.control_address.empty()) return;
  try {
    listen_at(launch.control_address);
  } catch (const UsageError& error) {
    throw UsageError(std::string("--control-address: ") + error.what());
  }
}

}  // namespace lockstep
