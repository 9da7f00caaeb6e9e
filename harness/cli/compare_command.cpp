#include "harness/cli/commands.hpp"
#include "harness/cli/shared_flags.hpp"
#include "harness/runs/compare_run.hpp"

namespace lockstep {

Command compare_command() {
  const auto state = std::make_shared<CompareOptions>();
  CompareOptions& o = *state;
  const Flags flags{
      words("BASELINE", "Results of bench or import, or raw logs", o.baselines),
      text("--to", "NEW", "The run to judge; - for standard input", o.candidate),
      toggle("--strict", "Fail if the new run lacks anything that the baselines have", o.strict),
      toggle("--all", "Show the sizes that did not change too", o.all),
      must_detect_flag(o.rules),
      markdown_flag(o.markdown),
      json_flag(o.json)};
  return {"compare", "Fail if a run is slower than its baselines, beyond their noise",
          flags + comparison_flags(o.rules) + hint_flags(o.hints) + revision_flags(o.revision),
          "  lockstep compare nightly/*.json --to new.json --markdown comment.md\n"
          "  lockstep compare nightly/*.json --to new.json --reference mpi --must-detect 10%\n"
          "  lockstep compare good-nodes/*.log --to node17.log",
          [state] { return run_compare(*state); }};
}

}  // namespace lockstep
