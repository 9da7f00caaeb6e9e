#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/replay_run.hpp"

namespace lockstep {

Command replay_command() {
  const auto o = std::make_shared<ReplayOptions>();
  const Flags flags{word("CASE", "A case that check saved", o->path),
                    text("--target", "TARGET", "Run the case on another target", o->target)};
  return {"replay", "Run a saved case again",
          flags + lossy_flags(o->launch) + launch_flags(o->launch) + output_flags(o->outputs) +
              revision_flags(o->outputs.revision),
          "  lockstep replay lockstep-out/mpi-result.json\n"
          "  lockstep replay lockstep-out/my_allreduce-result.json --target "
          "mpi:./libfixed.so:my_allreduce",
          [o] { return run_replay(*o); }};
}

}  // namespace lockstep
