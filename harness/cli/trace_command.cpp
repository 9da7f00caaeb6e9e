#include <fmt/core.h>

#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/trace_run.hpp"

namespace lockstep {

Command trace_command() {
  const auto state = std::make_shared<TraceOptions>();
  TraceOptions& o = *state;
  return {
      "trace",
      "Show every rank's buffer after each step of a schedule",
      {word("TARGET", "An algorithm, a schedule plug-in or an MSCCL file", o.target),
       value("--ranks", "N", fmt::format("The number of ranks (default {})", default_traced_ranks),
             [&o](Text given) {
               o.ranks = static_cast<int>(parse_whole(given, 1, max_traced_ranks));
             }),
       value("--count", "N", "Elements (default: one for each rank)",
             [&o](Text given) { o.count = parse_whole(given, 1, max_traced_elements); }),
       value("--collective", "NAME", "The collective (default all_reduce)",
             [&o](Text given) { o.collective = parse<Collective>(given); }),
       value("--root", "RANK", "The root of a broadcast (default 0)",
             [&o](Text given) {
               o.root = static_cast<int>(parse_whole(given, 0, max_traced_ranks));
             }),
       toggle("--out-of-place", "Use separate input and output buffers", o.out_of_place),
       ranks_per_node_flag(o.ranks_per_node),
       text("--svg", "FILE", "Draw the messages as an SVG", o.svg), json_flag(o.json),
       verbose_flag(o.launch)},
      "  lockstep trace ring --ranks 4 --count 4\n"
      "  lockstep trace halving-doubling --ranks 6 --svg messages.svg",
      [state] { return run_trace(*state); }};
}

}  // namespace lockstep
