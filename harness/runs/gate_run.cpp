#include "harness/runs/gate_run.hpp"

#include <nlohmann/json.hpp>

#include "harness/compare/comparison_text.hpp"
#include "harness/runs/outputs.hpp"

namespace lockstep {
namespace {

constexpr double default_gate_seconds = 45;
/// Workers on GPUs or in Python take seconds to start, and every round needs fresh ones.
constexpr double default_gate_seconds_for_slow_starts = 300;

bool starts_slowly(const BenchTarget& bench_target) {
  const BackendTraits& traits = bench_target.runner().target().traits();
  return traits.runs_on_gpus || traits.runs_in_python;
}

}  // namespace

void GateRun::measure(std::deque<BenchTarget>& new_and_old, const SweepPlan& plan,
                      const std::vector<int>& worlds, std::size_t max_rounds, MachineLoad& load,
                      SpeedResults& results, const BenchProgress& progress) {
  if (new_and_old.size() < 2) return;
  if (new_and_old[1].name() == new_and_old[0].name()) new_and_old[1].result().target += " (old)";
  comparison_.against = new_and_old[1].name();
  const double seconds = options_.seconds.value_or(std::ranges::any_of(new_and_old, starts_slowly)
                                                       ? default_gate_seconds_for_slow_starts
                                                       : default_gate_seconds);
  for (std::size_t i = 0; i < worlds.size(); ++i) {
    const double share = (seconds - watch_.seconds()) / static_cast<double>(worlds.size() - i);
    bench_against(new_and_old, plan, worlds[i], {share, max_rounds, worlds.size()}, load, results,
                  comparison_, progress);
  }
}

void GateRun::conclude(std::deque<BenchTarget>& new_and_old, bool strict) {
  strict_ = strict;
  if (new_and_old.size() < 2) return;
  const Status ours = new_and_old[0].result().status(strict);
  const Status theirs = new_and_old[1].result().status(strict);
  if (ours == Status::fail) comparison_.wrong.push_back(new_and_old[0].name());
  if (theirs == Status::fail)
    comparison_.warnings.emplace_back("the old target is wrong, so its speed is no standard");
  if (ours == Status::fail || theirs == Status::fail) {
    comparison_.runs.clear();
    comparison_.missing.clear();
  } else if (!new_and_old[0].result().incomplete_reason.empty() ||
             !new_and_old[1].result().incomplete_reason.empty()) {
    comparison_.cut_off = true;
    comparison_.missing.emplace_back("whatever was still to be timed");
  }
}

void GateRun::print(Console& console) const {
  for (const std::string& part : format_comparison(comparison_, strict_, true)) console.print(part);
}

void GateRun::add_to(Json& document) const {
  lockstep::add_to(document["comparison"] = Json::object(), comparison_, strict_);
}

int GateRun::finish(int code) const {
  const int own = comparison_.exit_code(strict_);
  if (code == exit_ok || own == exit_violation) code = own;
  if (!options_.markdown.empty())
    try_output(code,
               [&] { write_output(options_.markdown, format_markdown(comparison_, strict_)); });
  return code;
}

}  // namespace lockstep
