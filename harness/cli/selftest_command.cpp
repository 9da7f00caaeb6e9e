#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/selftest_run.hpp"

namespace lockstep {

Command selftest_command() {
  const auto o = std::make_shared<SelftestOptions>();
  return {"selftest", "Show that the checks catch planted faults, and blame no sound target",
          Flags{words("FAULT", "Only these planted faults", o->names), seed_flag(o->seed),
                mpi_flag(o->mpi), allow_skips_flag(o->allow_skips), json_flag(o->json)} +
              revision_flags(o->revision),
          "  lockstep selftest\n  lockstep selftest lost-tail wildcard-race\n  lockstep check "
          "planted:lost-tail",
          [o] { return run_selftest(*o); }};
}

}  // namespace lockstep
