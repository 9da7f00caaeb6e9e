#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/import_run.hpp"

namespace lockstep {

Command import_command() {
  const auto o = std::make_shared<ImportOptions>();
  const Flags more{
      value("--link-bandwidth", "RATE", "The bandwidth that counts as 100%, such as 450GB/s",
            [&options = *o](Text given) { options.link_bandwidth = parse_bandwidth(given); }),
      toggle("--strict", "Fail if anything was cut off or left out", o->outputs.strict),
      json_flag(o->outputs.json)};
  return {"import", "Read the logs of nccl-tests, OSU and Intel MPI Benchmarks",
          Flags{words("LOG", "Text or JSON; - or nothing for standard input", o->logs)} +
              hint_flags(o->hints) + more + metrics_flags(o->outputs),
          "  lockstep import all_reduce.log --json baseline.json\n"
          "  mpirun -n 16 osu_allreduce | lockstep import --ranks 16 --push http://localhost:9091",
          [o] { return run_import(*o); }};
}

}  // namespace lockstep
