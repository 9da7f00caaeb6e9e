#include "harness/speed/contender.hpp"

#include <fmt/core.h>

#include "harness/process/cores.hpp"
#include "harness/report/results_file.hpp"

namespace lockstep {

Contender::Contender(ProcessRunner& runner, const KnownFindings& known)
    : runner_(runner), known_(known), result_(runner.new_result()) {}

bool Contender::accept(const Case& tried, const Verdict& verdict) {
  CheckReport& report = result_.report;
  if (verdict.unsupported) {
    ++report.skips["unsupported by the target"];
    return false;
  }
  report.count(verdict);
  for (const Symptom& symptom : verdict.symptoms) {
    if (symptom.maybe_external) throw EnvironmentError(symptom.message);
    auto finding =
        std::find_if(report.findings.begin(), report.findings.end(),
                     [&](const Finding& known) { return alike(known.symptom, symptom); });
    if (finding == report.findings.end())
      finding = report.findings.insert(finding, {symptom, tried});
    finding->worlds.insert(tried.ranks);
    finding->types.insert(tried.training ? NamedType{tried.training->job.dtype}
                                         : tried.calls[0].type);
    finding->ops.insert(tried.training ? Op::sum : tried.calls[0].op);
    finding->accepted.reset();
    known_.apply(result_);
    // A wrong result has no speed, however well it is known.
    if (symptom.property == Property::result || symptom.spoils) finding->accepted.reset();
  }
  if (verdict.spoils() || is_out()) runner_.discard();
  return !is_out() && !verdict.spoils();
}

std::optional<double> Contender::attempt(const std::function<std::optional<double>()>& work) {
  if (is_out()) return std::nullopt;
  const Stopwatch watch;
  std::optional<double> seconds;
  try {
    seconds = work();
  } catch (const EnvironmentError& error) {
    result_.shortfall = std::string("could not run: ") + error.what();
    runner_.discard();
  }
  result_.report.seconds += watch.seconds();
  return seconds;
}

Machine Contender::machine(int ranks) const {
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
