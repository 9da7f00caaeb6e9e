#include "harness/cli/shared_flags.hpp"

#include <fmt/core.h>

#include "collectives/support/files.hpp"
#include "harness/targets/installation.hpp"

namespace lockstep {

Flag json_flag(std::string& path) {
  return text("--json", "FILE", "Write the results as JSON; - for standard output", path);
}

Flag mpi_flag(std::string& flavour) {
  return value("--mpi", "NAME", "openmpi or mpich, where both were built",
               [&flavour](Text given) { flavour = parse_mpi(given); });
}

Flag python_flag(std::string& python) {
  return text("--python", "PATH", "The interpreter that has your PyTorch (default python3)",
              python);
}

Flag seed_flag(std::uint64_t& seed) {
  return value("--seed", "N", "A number, or random (default 1)",
               [&seed](Text given) { seed = parse_seed(given); });
}

Flag ranks_per_node_flag(std::optional<int>& ranks) {
  return value(
      "--ranks-per-node", "N",
      fmt::format("The node size of the target hierarchical (default {})", default_ranks_per_node),
      [&ranks](Text given) { ranks = static_cast<int>(parse_whole(given, 1, 1 << 16)); });
}

Flag timeout_flag(LaunchOptions& launch) {
  return value("--timeout", "TIME",
               fmt::format("Report a hang if no call or step ends for this long (default {}s)",
                           launch.timeout),
               [&launch](Text given) {
                 launch.timeout = parse_seconds(given);
                 launch.timeout_given = true;
               });
}

Flag verbose_flag(LaunchOptions& launch) {
  return toggle("--verbose", "Show what the target prints", launch.verbose);
}

Flag allow_skips_flag(bool& allowed) {
  return toggle("--allow-skips", "Exit 0 although something that was named could not be run",
                allowed);
}

Flags limit_flags(CallLimits& limits) {
  return {
      value("--count-multiple", "N", "The target takes only counts that are multiples of N",
            [&limits](Text given) {
              limits.count_multiple = parse_whole(given, 1, CallLimits::max_multiple);
            }),
      value("--min-count", "N", "The target takes no fewer than N elements",
            [&limits](Text given) {
              limits.min_count = parse_whole(given, 0, CallLimits::max_multiple);
            }),
      value("--align", "BYTES", "The target's buffers must be aligned to this power of two",
            [&limits](Text given) { limits.alignment = checked_alignment(parse_bytes(given)); })};
}

Flags lossy_flags(LaunchOptions& launch) {
  return {
      value(
          "--lossy", "FORMAT[:BLOCK]",
          "The target sends bf16, f16, f8e4m3, f8e5m2, int8 or int4; BLOCK elements share a scale",
          [&launch](Text given) { launch.lossy = parse_lossy(given); }),
      value("--roundings", "N", "It rounds no input more often (default: once for each rank)",
            [&launch](Text given) {
              launch.roundings = static_cast<int>(parse_whole(given, 1, Lossy::max_roundings));
            })};
}

Flags launch_flags(LaunchOptions& launch) {
  return {timeout_flag(launch),
          mpi_flag(launch.mpi),
          python_flag(launch.python),
          {Flag::Kind::pair, "--mca", "KEY VALUE", "Set an Open MPI parameter",
           [&launch](const std::vector<std::string>& values) {
             for (std::size_t i = 0; i + 1 < values.size(); i += 2)
               launch.mca.emplace_back(values[i], values[i + 1]);
           }},
          value("--env", "NAME=VALUE", "Set a variable for the ranks, such as NCCL_ALGO=Ring",
                [&launch](Text given) {
                  const std::size_t equals = given.find('=');
                  if (equals == 0 || equals == std::string::npos)
                    throw UsageError("expected NAME=VALUE, such as NCCL_ALGO=Ring");
                  const std::string name = given.substr(0, equals);
                  launch.environment.emplace_back(name, given.substr(equals + 1));
                  if (!is_mca_parameter(name)) return;
                  fmt::print(
                      stderr,
                      "lockstep: Open MPI ignores a variable '{0}'; --mca {0} sets its parameter\n",
                      printable(name));
                }),
          value("--launcher", "COMMAND", "Start the ranks with this, such as 'srun -n {ranks}'",
                [&launch](Text given) {
                  if (given.find("{ranks}") == std::string::npos)
                    throw UsageError("needs {ranks} in it, as in 'srun -n {ranks}'");
                  launch.launcher = given;
                }),
          value("--hostfile", "FILE", "Start the ranks on these machines, with mpirun",
                [&launch](Text given) {
                  read_file(given, 64 << 20);
                  launch.hostfile = given;
                }),
          value("--control-address", "HOST[:PORT]",
                "The address at which other machines reach this one",
                [&launch](Text given) {
                  if (given.starts_with('@'))
                    throw UsageError("expected a host name or an address");
                  launch.control_address = given;
                }),
          value("--launch-timeout", "TIME",
                "The time for all ranks to start, and again for their first call (default 60s)",
                [&launch](Text given) { launch.launch_timeout = parse_seconds(given); }),
          text("--init", "NAME",
               "Call this function of the MPI function's library once MPI has started",
               launch.function.initialiser),
          text("--fini", "NAME", "Call this one before MPI ends", launch.function.finaliser),
          verbose_flag(launch)};
}

Flags output_flags(Outputs& outputs) {
  return {toggle("--strict", "Fail on warnings too", outputs.strict), json_flag(outputs.json),
          text("--junit", "FILE", "Write the results as JUnit XML", outputs.junit)};
}

Flags revision_flags(Revision& revision) {
  return {
      value("--commit", "ID", "The commit of the code under test (default: GitHub's or GitLab's)",
            [&revision](Text given) { revision.commit = checked_revision_name(given); }),
      value("--branch", "NAME", "Its branch, likewise",
            [&revision](Text given) { revision.branch = checked_revision_name(given); })};
}

Flags metrics_flags(Outputs& outputs) {
  return revision_flags(outputs.revision) +
         Flags{value("--push", "URL", "Send the metrics to this Pushgateway",
                     [&outputs](Text given) { outputs.gateway.emplace(given); }),
               value("--push-timeout", "TIME",
                     "The time for each of three attempts to push (default 5s)",
                     [&outputs](Text given) { outputs.push_timeout = parse_seconds(given); }),
               text("--textfile", "FILE", "Write the metrics in Prometheus's text format",
                    outputs.textfile),
               value("--label", "KEY=VALUE", "Add a label to all metrics, such as branch=main",
                     [&outputs](Text given) { add_label(outputs.labels, given); })};
}

Flag min_effect_flag(ComparisonRules& rules) {
  return value("--min-effect", "SHARE", "The least slowdown that counts (default 3%)",
               [&rules](Text given) { rules.min_effect = parse_share(given); });
}

Flag must_detect_flag(ComparisonRules& rules) {
  return value("--must-detect", "SHARE", "Exit 3 if a slowdown of this size could have been missed",
               [&rules](Text given) { rules.must_detect = parse_share(given); });
}

Flag markdown_flag(std::string& path) {
  return text("--markdown", "FILE", "Write a comment for a pull request", path);
}

Flags comparison_flags(ComparisonRules& rules) {
  return {min_effect_flag(rules),
          text("--reference", "TARGET",
               "Judge the ratio to this target, which each run has timed too", rules.reference),
          toggle("--force", "Compare different hardware, worlds or targets", rules.force)};
}

Flags hint_flags(LogHints& hints) {
  return {value("--ranks", "N", "The number of ranks, for logs that do not say",
                [&hints](Text given) {
                  hints.ranks = static_cast<int>(parse_whole(given, 1, 1 << 24));
                }),
          value("--collective", "NAME", "The collective, for logs that do not say",
                [&hints](Text given) { hints.collective = parse_logged_collective(given); }),
          text("--target", "NAME", "What to call the library in the logs (default nccl or mpi)",
               hints.target)};
}

}  // namespace lockstep
