#include "harness/runs/replay_run.hpp"

#include <filesystem>
#include <functional>

#include <fmt/core.h>

#include "harness/output/text/check_text.hpp"
#include "harness/output/text/console.hpp"
#include "harness/results/saved_case.hpp"
#include "harness/runs/target_loading.hpp"
#include "properties/cases/case_file.hpp"
#include "properties/cases/lossy_cases.hpp"
#include "properties/findings/case_runner.hpp"

namespace lockstep {
namespace {

/// Returns the target to replay on. A saved spelling may set only tuning variables. Any other is
/// dropped, and added to the variables that the user must supply.
Target replay_target(SavedCase& saved, const ReplayOptions& options, const std::string& mpi) {
  namespace fs = std::filesystem;
  Target target = parse_target(options.target.empty() ? saved.target : options.target, mpi);
  std::erase_if(target.settings, [&](const Setting& one) {
    const bool unsafe = options.target.empty() && !is_tuning(one.first);
    if (unsafe) saved.needed_variables.insert(one.first);
    return unsafe;
  });
  std::error_code ignored;
  const fs::path from_there = fs::path(saved.directory) / target.library;
  if (options.target.empty() && !target.library.empty() && !fs::exists(target.library, ignored) &&
      fs::exists(from_there, ignored)) {
    target.library = from_there;
  }
  return target;
}

/// Removes from the case the conditions that this target does not have. Returns false if the target
/// cannot run the case.
bool adapt_case_to(Case& tried, const ProcessRunner& runner) {
  const Capabilities& capabilities = runner.capabilities();
  if (!capabilities.strict_mode) tried.strict = tried.delays = false;
  if (!runner.monitors()) tried.monitored = false;
  if (!runner.target().uses_mpi() || runner.is_spread()) tried.nodes = {};
  const bool named_types = std::any_of(capabilities.types.begin(), capabilities.types.end(),
                                       [](const NamedType& type) { return !type.name.empty(); });
  return std::all_of(tried.calls.begin(), tried.calls.end(), [&](Call& call) {
    if (!named_types && !call.is_mpi_only()) call.type.name.clear();
    if (!capabilities.simulated) call.dropped = sim::Assumption::none;
    call.machine_seed = capabilities.simulated ? std::max<std::uint64_t>(call.machine_seed, 1) : 0;
    return call.group == Group::world || capabilities.splits;
  });
}

/// A case keeps the declaration that it was saved with, unless the user gives another. One that has
/// none gets the target's own.
void choose_declaration(Case& tried, const LaunchOptions& launch,
                        const Capabilities& capabilities) {
  std::optional<Lossy> lossy =
      tried.training ? tried.training->settings.lossy : tried.calls[0].lossy;
  if (lossy && !launch.lossy && launch.roundings == 0) return;
  if (launch.lossy || !lossy) lossy = capabilities.lossy;
  if (launch.roundings > 0 && !lossy)
    throw UsageError("--roundings needs --lossy, or a case that was saved with it");
  if (launch.roundings > 0) lossy->roundings = launch.roundings;
  declare_lossy(tried, lossy);
}

Verdict prove_again(ProcessRunner& runner, const Case& tried) {
  const ProofAnswer answer = runner.prove({{shape_of(tried)}});
  Verdict verdict{symptoms_of(answer)};
  if (answer.stop) return verdict;
  verdict.unsupported = answer.proofs[0].status != Proof::Status::done;
  for (const Obligation obligation : answer.proofs[0].examined)
    verdict.checked.insert(property_of(obligation));
  return verdict;
}

bool shows_violation(const Verdict& verdict) {
  return std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(),
                     std::mem_fn(&Symptom::is_violation));
}

/// Runs the case several times, because a race need not show on the first try. A warning does not
/// end the tries, since a later one may show a violation. Returns the last verdict that has
/// symptoms, if any has, and appends the symptoms of every try to `seen`.
Verdict run_again(CaseRunner& case_runner, const SavedCase& saved, CheckReport& report,
                  std::vector<std::vector<Symptom>>& seen) {
  const std::size_t max_tries = saved.intermittent ? 500 : 5;
  const double max_work = saved.intermittent ? 10 : 1;
  Case tried = saved.tried;
  Verdict kept;
  while (!shows_violation(kept) && report.cases < max_tries &&
         case_runner.effort().work < max_work) {
    Verdict verdict = case_runner.run(tried, {.explain = true});
    if (verdict.unsupported) return verdict;
    const bool unseen = saved.property == Property::traffic && verdict.sent_bytes.empty();
    if (!shows_violation(verdict) && unseen && !tried.monitored && !tried.training &&
        case_runner.runner().monitors()) {
      tried.monitored = true;
      continue;
    }
    report.count(verdict);
    seen.push_back(verdict.symptoms);
    if (!verdict.symptoms.empty() || kept.symptoms.empty()) kept = std::move(verdict);
    if (tried.monitored) break;
  }
  return kept;
}

/// On simulated GPUs a saved case needs only one run. But once the target has been changed, its
/// seeds mean nothing, so a case that passes is tried with others, and keeps those that fail.
Verdict simulate_again(CaseRunner& case_runner, Case& tried, CheckReport& report) {
  constexpr std::size_t max_tries = 20;
  constexpr double max_work = 3;
  Verdict verdict = case_runner.run(tried, {.explain = true});
  if (verdict.unsupported) return verdict;
  report.count(verdict);
  while (!shows_violation(verdict) && report.cases < max_tries &&
         case_runner.effort().work < max_work) {
    const Case other = with_other_machine_seeds(tried, report.cases);
    Verdict next = case_runner.run(other, {.fresh = true, .explain = true});
    report.count(next);
    if (shows_violation(next) || (verdict.symptoms.empty() && !next.symptoms.empty())) {
      verdict = std::move(next);
      tried = other;
    }
  }
  return verdict;
}

std::size_t tries_that_show(const Symptom& symptom, const std::vector<std::vector<Symptom>>& seen) {
  const auto is_alike = [&](const Symptom& other) { return alike(other, symptom); };
  std::size_t tries = 0;
  for (const std::vector<Symptom>& symptoms : seen) {
    if (std::any_of(symptoms.begin(), symptoms.end(), is_alike)) ++tries;
  }
  return tries;
}

/// Says why a replay without a violation is still not a pass. Empty if it is one.
std::string incomplete_reason_of(const Verdict& verdict, const SavedCase& saved,
                                 const std::vector<std::string>& lacking) {
  if (verdict.unsupported || !verdict.declined.empty())
    return "the target does not support this case";
  const bool needs_limit = saved.property == Property::traffic && !saved.traffic_limit.empty() &&
                           !saved.from_proof && !saved.tried.training;
  const auto is_saved = [&](const Symptom& symptom) { return symptom.property == saved.property; };
  const bool judged = !saved.property || verdict.checked.contains(*saved.property) ||
                      std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), is_saved);
  if (!judged || (needs_limit && !verdict.traffic_limit_checked)) {
    return fmt::format("the case broke {}, which cannot be judged on this target",
                       name_of(*saved.property));
  }
  if (lacking.empty()) return "";
  return "the case was found with settings that this replay lacks; give " + joined(lacking);
}

/// The flags that would repeat this replay. They name the target if the user has chosen one.
ReplayFlags flags_to_repeat(Target target, const ReplayOptions& options) {
  if (options.target.empty()) return replay_flags(target, options.launch, options.outputs.strict);
  // The spelling carries the settings, and `replay_flags` would name the target again for them.
  target.settings.clear();
  const ReplayFlags rest = replay_flags(target, options.launch, options.outputs.strict);
  const std::string named = " --target " + shell_word(options.target);
  return {named + rest.typed, named + rest.stored};
}

}  // namespace

int run_replay(const ReplayOptions& options) {
  if (options.path.empty()) throw UsageError("replay needs a case file: lockstep replay CASE.json");
  options.outputs.require_writable();
  SavedCase saved = SavedCase::read(options.path);
  LaunchOptions launch = options.launch;
  saved.add_settings_to(launch);
  ProcessRunner runner(replay_target(saved, options, launch.mpi), launch);
  CaseRunner case_runner(runner, saved.traffic_limit);
  const bool proves = saved.from_proof && runner.schedule();
  if (!proves) {
    require_runnable(saved.tried);
    choose_declaration(saved.tried, launch, runner.capabilities());
    prepare_to_launch(launch);
  }

  const Stopwatch watch;
  TargetResult result = runner.new_result();
  result.replay_flags = flags_to_repeat(runner.target(), options);
  const std::string declared =
      (launch.lossy ? " --lossy " + spelling_of(*launch.lossy) : "") +
      (launch.roundings > 0 ? fmt::format(" --roundings {}", launch.roundings) : "");
  result.replay_flags.typed += declared;
  result.replay_flags.stored += declared;
  result.lossy.reset();  // The case's own lines say what it is held to.
  CheckReport& report = result.report;
  Verdict verdict{.unsupported = true};
  std::vector<std::vector<Symptom>> seen;
  if (proves) {
    result.proof = {.in_chunks = runner.schedule()->own_shapes.has_value()};
    verdict = prove_again(runner, saved.tried);
    if (!verdict.unsupported) report.count(verdict);
    seen.push_back(verdict.symptoms);
  } else if (adapt_case_to(saved.tried, runner)) {
    verdict = runner.capabilities().simulated ? simulate_again(case_runner, saved.tried, report)
                                              : run_again(case_runner, saved, report, seen);
  }
  report.seconds = watch.seconds();
  // The check took such a failure as a warning, because the user had not named its operator.
  if (saved.only_warned && std::ranges::any_of(saved.tried.calls, &Call::is_mpi_only)) {
    make_warnings(verdict.symptoms);
    std::ranges::for_each(seen, make_warnings);
  }
  if (!shows_violation(verdict)) {
    result.incomplete_reason =
        incomplete_reason_of(verdict, saved, saved.missing_flags(runner.target(), launch));
  }
  for (const Symptom& symptom : verdict.symptoms) {
    report.findings.push_back(
        {.symptom = symptom,
         .tried = saved.tried,
         .failed_reruns = std::max<std::size_t>(tries_that_show(symptom, seen), 1),
         .reruns = runner.capabilities().simulated ? 1 : report.cases,
         .from_proof = proves,
         .replay = options.path});
  }

  Console console(options.outputs.takes_stdout());
  for (const Finding& finding : report.findings)
    console.print(format_finding(result, finding, true));
  if (report.findings.empty() || !result.incomplete_reason.empty()) {
    console.print(format_summary(result, options.outputs.strict));
    for (const std::string& line : describe(saved.tried)) console.print("  " + line);
  }
  return options.outputs.publish(
      "check", {result},
      saved.tried.training ? saved.tried.training->job.seed : saved.tried.calls[0].seed, launch);
}

}  // namespace lockstep
