#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/report_run.hpp"

namespace lockstep {

Command report_command() {
  const auto state = std::make_shared<ReportOptions>();
  ReportOptions& o = *state;
  const Flags flags{
      words("RESULTS", "Any mix of results files and logs", o.files),
      text("--html", "FILE", "The page to write; - for standard output", o.html),
      value("--baseline", "FILE", "Compare the speeds with this baseline; may be repeated",
            [&o](Text given) { o.baselines.push_back(given); }),
      text("--title", "TEXT", "The page's heading", o.title)};
  return {"report", "Show results as one HTML page that needs no server",
          flags + comparison_flags(o.rules) + hint_flags(o.hints),
          "  lockstep report check.json bench.json train.json --html report.html\n"
          "  lockstep report nightly/*.json --html history.html\n"
          "  lockstep report new.json --baseline old.json --html report.html",
          [state] { return run_report(*state); }};
}

}  // namespace lockstep
