#include "harness/bench/bench_target.hpp"

#include <fmt/core.h>

#include "harness/control/cores.hpp"
#include "harness/results/results_file.hpp"

namespace lockstep {

BenchTarget::BenchTarget(ProcessRunner& runner, const KnownFindings& known)
    : runner_(runner),
      known_(known),
      result_(runner.new_result()),
      support_(runner.capabilities()) {}

bool BenchTarget::accept(const Case& tried, Verdict verdict) {
  CheckReport& report = result_.report;
  const auto changed = support_.note(tried, verdict);
  if (changed) {
    verdict.symptoms.push_back(changed->second);
    verdict.unsupported = false;
  }
  if (verdict.unsupported) {
    ++report.skips["unsupported by the target"];
    return false;
  }
  report.count(verdict);
  add_quality(report.quality, tried, verdict);
  ++report.nontrivial_cases;
  // A training case counts as a sum of its type, because that is how it reduces gradients.
  const Call call = tried.training ? Call{.type = {tried.training->job.dtype},
                                          .lossy = tried.training->settings.lossy}
                                   : tried.calls[0];
  // The bound of a compressed call can be too wide to judge anything.
  const Property judged = tried.training ? Property::gradient_equivalence : Property::result;
  if (!call.is_lossy() || verdict.checked.contains(judged))
    report.coverage.judged.add(call, tried.ranks);
  for (const Symptom& symptom : verdict.symptoms) {
    if (symptom.maybe_external) throw EnvironmentError(symptom.message);
    const Case& shown_by = changed && alike(symptom, changed->second) ? changed->first : tried;
    auto finding =
        std::find_if(report.findings.begin(), report.findings.end(),
                     [&](const Finding& known) { return alike(known.symptom, symptom); });
    if (finding == report.findings.end())
      finding = report.findings.insert(finding, {symptom, shown_by});
    finding->record(shown_by, symptom);
    finding->accepted.reset();
    known_.apply(result_);
    // A target with a wrong result gets no timing, even if that is a known finding.
    if (symptom.property == Property::result || symptom.needs_restart || !verdict.declined.empty())
      finding->accepted.reset();
  }
  if (verdict.needs_restart() || is_disqualified()) runner_.discard();
  return !is_disqualified() && !verdict.needs_restart();
}

std::optional<double> BenchTarget::attempt(const std::function<std::optional<double>()>& work) {
  if (is_disqualified()) return std::nullopt;
  const Stopwatch watch;
  std::optional<double> seconds;
  try {
    seconds = work();
  } catch (const EnvironmentError& error) {
    result_.incomplete_reason = std::string("could not run: ") + error.what();
    runner_.discard();
  }
  result_.report.seconds += watch.seconds();
  return seconds;
}

Machine BenchTarget::machine(int ranks) const {
  if (runner_.is_spread()) {
    const std::string& gpu = runner_.gpus().name;
    const Spread spread = runner_.spread(ranks);
    return {.hardware = fmt::format("{}, {}", gpu.empty() ? processor_name() : gpu,
                                    counted(spread.hosts, "node")),
            .oversubscribed = spread.shares_cores};
  }
  if (const Gpus& gpus = runner_.gpus(); gpus.count > 0)
    return {.hardware = gpus.name, .oversubscribed = ranks > gpus.count};
  const int cores = usable_cores();
  return {.hardware = fmt::format("{}, {}", processor_name(),
                                  counted(static_cast<std::size_t>(cores), "core")),
          .oversubscribed = ranks > cores};
}

}  // namespace lockstep
