#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/list_run.hpp"

namespace lockstep {

Command list_command() {
  const auto o = std::make_shared<ListOptions>();
  return {"list",
          "List the targets, and say which can run here",
          {mpi_flag(o->mpi), python_flag(o->python), json_flag(o->json)},
          "  lockstep list",
          [o] { return run_list(*o); }};
}

}  // namespace lockstep
