#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/export_run.hpp"

namespace lockstep {

Command export_command() {
  const auto o = std::make_shared<ExportOptions>();
  const Flags flags{words("RESULTS", "Files from check, prove, train, bench or import", o->files),
                    text("--openmetrics", "FILE",
                         "Write all runs with their times, to back-fill history", o->openmetrics),
                    text("--serve", "[HOST:]PORT",
                         "Serve /metrics until interrupted (default host 127.0.0.1)", o->serve)};
  return {"export", "Turn results into Prometheus metrics; to standard output by default",
          flags + metrics_flags(o->outputs),
          "  lockstep export results.json --push http://localhost:9091\n"
          "  lockstep export results.json --serve 9464\n"
          "  lockstep export nightly/*.json --openmetrics history.om",
          [o] { return run_export(*o); }};
}

}  // namespace lockstep
