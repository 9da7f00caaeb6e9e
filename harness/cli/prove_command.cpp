#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/prove_run.hpp"

namespace lockstep {

Command prove_command() {
  const auto state = std::make_shared<ProveOptions>();
  ProveOptions& o = *state;
  const Flags flags{
      words("TARGET",
            "Algorithms, kernels, their plug-ins, or MSCCL files (default: the built-ins)",
            o.targets),
      list("--ranks", "LIST",
           fmt::format("World sizes, up to {} (default 1..{}, and 1..{} for kernels)",
                       max_proved_world, default_proved_worlds, default_proved_kernel_worlds),
           [&o](Text given) {
             o.scope.worlds = o.named.worlds = parse_worlds(given, max_proved_world);
           }),
      list("--count", "LIST", "Elements, such as 1000 or 2^33 (default: edge cases for each world)",
           [&o](Text given) { o.scope.counts = parse_counts(given, max_proved_count); }),
      enum_list("--collective", "Only these collectives", o.scope.collectives, o.named.collectives),
      ranks_per_node_flag(o.ranks_per_node),
      text("--known", "FILE", "Accept the findings that this file lists", o.known),
      allow_skips_flag(o.allow_skips),
      timeout_flag(o.launch),
      verbose_flag(o.launch)};
  return {"prove", "Prove schedules and kernels right for every input and interleaving",
          flags + output_flags(o.outputs) + metrics_flags(o.outputs),
          "  lockstep prove ring halving-doubling\n"
          "  lockstep prove ring --ranks 1024 --count 2^33\n"
          "  lockstep prove hierarchical --ranks-per-node 8\n"
          "  lockstep prove ./mine.so schedule.xml",
          [state] { return run_prove(*state); }};
}

}  // namespace lockstep
