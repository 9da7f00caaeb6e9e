#include "harness/runs/selftest_run.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/schedules/algorithm.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/output/text/console.hpp"
#include "harness/results/results_file.hpp"
#include "harness/runs/outputs.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/runs/target_proof.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "properties/check.hpp"
#include "properties/selftest/audit.hpp"
#include "properties/selftest/cuda_faults.hpp"
#include "properties/selftest/fault_injector.hpp"
#include "properties/selftest/mpi_faults.hpp"
#include "properties/selftest/mutation_test.hpp"
#include "properties/selftest/seed_trial.hpp"

namespace lockstep {
namespace {

constexpr std::size_t cases_for_a_sound_target = 1000;
constexpr std::size_t mutant_count = 3000;

/// Runs the ordinary check on each planted fault, as a user would, without telling it what the
/// fault is.
class SelftestRun {
 public:
  explicit SelftestRun(const SelftestOptions& options)
      : options_(options), console_(options.json == "-") {}

  int run() {
    Outputs{.json = options_.json}.require_writable();
    std::vector<Planted> faults =
        options_.names.empty() ? planted_faults() : std::vector<Planted>();
    for (const std::string& name : options_.names) faults.push_back(find_planted(name));
    prepare_to_launch({});

    print_heading();
    for (const Planted& fault : faults) try_fault(fault);
    if (options_.names.empty()) {
      console_.print();
      for (const std::string& name : algorithm_names()) try_sound(name);
      for (const char* name : {"one-shot", "two-shot", "auto@shm", "ring@mpi"}) try_sound(name);
      for (const std::string& name : sound_mpi_functions()) try_sound("planted:" + name);
      for (const InjectedFault& codec : sound_codecs()) try_sound("planted:" + codec.planted.name);
      for (const std::string& name : sound_cuda_kernels()) try_sound_kernel("planted:" + name);
      try_mutants();
    }
    console_.print();
    console_.print(fmt::format(
        "caught {} of {}; blamed {} of {}; skipped {}; {:.1f} s", counts_["caught"],
        counted(counts_["caught"] + counts_["SURVIVED"] + counts_["MISNAMED"], "planted fault"),
        counts_["BLAMED"], counted(counts_["clean"] + counts_["BLAMED"], "sound target"),
        counts_["skipped"], watch_.seconds()));
    int code = exit_ok;
    const bool incomplete =
        counts_["caught"] == 0 || (!options_.names.empty() && counts_["skipped"] > 0);
    if (had_environment_error_ || (incomplete && !options_.allow_skips)) code = exit_could_not_run;
    if (counts_["SURVIVED"] + counts_["MISNAMED"] + counts_["BLAMED"] + disagreements_ > 0)
      code = exit_violation;
    options_.revision.or_else(Revision::of_ci()).add_to(document_);
    if (!options_.json.empty()) try_output(code, [&] { write_json(options_.json, document_); });
    return code;
  }

 private:
  static constexpr std::size_t name_width = 38;

  void print_heading() {
    std::string bars;
    for (const Property property : every<Property>()) {
      console_.print(fmt::format("{:{}}{}{}", "", name_width, bars, name_of(property)));
      bars += "| ";
    }
  }

  /// Loads one target, and lets `work` fill in its result.
  TargetResult try_target(const std::string& spelling, bool has_fault,
                          const std::function<void(ProcessRunner&, TargetResult&)>& work) {
    TargetResult result{.target = spelling};
    std::optional<ProcessRunner> runner;
    try {
      const Target target = parse_target(spelling, options_.mpi);
      // The cases for planted faults are small, so one that makes no progress for 2 s is stuck.
      // Simulated GPUs need no time limit to tell.
      const double timeout = has_fault && !target.traits().simulated ? 2 : 10;
      runner.emplace(target, LaunchOptions{.mpi = options_.mpi, .timeout = timeout});
      work(*runner, result);
    } catch (const EnvironmentError& error) {
      result.incomplete_reason = split(error.what(), '\n')[0];
      // A backend that this build lacks is only skipped, but one that has loaded must be able to
      // run.
      had_environment_error_ = had_environment_error_ || runner.has_value();
    }
    return result;
  }

  /// Checks one target. `audit` is called afterwards, while the runner still has its workers.
  TargetResult run_check_of(
      const std::string& spelling, Scope scope,
      const std::function<void(ProcessRunner&, const TargetResult&)>& audit = {}) {
    const auto work = [&](ProcessRunner& runner, TargetResult& result) {
      scope.seed = options_.seed;
      if (runner.trainer_under_test()) scope.collectives.clear();
      const bool proves = runner.schedule() && !runner.trainer_under_test();
      if (proves) prove_target(runner, {scope.worlds}, result, console_);
      if (!proves || (result.status(false) == Status::pass && !scope.stop_at)) {
        result.report = {};
        check(runner, scope, result.report, {[&](const CheckReport&, int, bool) {
                if (console_.wants_progress() && console_.is_live()) console_.progress(spelling);
              }});
      }
      if (audit) audit(runner, result);
    };
    return try_target(spelling, scope.stop_at.has_value(), work);
  }

  void try_fault(const Planted& fault) {
    std::vector<std::string> untrue;
    const auto audit = [&](ProcessRunner& runner, const TargetResult& checked) {
      CaseRunner case_runner(runner, fault.traffic_limit);
      for (const Finding& finding : checked.report.findings) {
        for (std::string& line :
             untrue_statements(fault, finding, finding.from_proof ? nullptr : &case_runner))
          untrue.push_back(std::move(line));
      }
    };
    Scope scope{.graphs = fault.needs_graphs,
                .stop_at = fault.severity,
                .traffic_limit = fault.traffic_limit,
                .far_worlds = true};
    if (fault.only_world) scope.worlds = {*fault.only_world};
    // `check` does the same on simulated GPUs.
    if (fault.kind == Planted::Kind::in_cuda) std::erase(scope.worlds, 1);
    const TargetResult result = run_check_of("planted:" + fault.name, scope, audit);
    const auto& findings = result.report.findings;
    const bool named = std::any_of(findings.begin(), findings.end(), [&](const Finding& finding) {
      // Which of a fault's properties breaks first can depend on the seed.
      return finding.severity_of(fault.property) == fault.severity &&
             (fault.cause.empty() || name_of(finding.symptom.cause) == fault.cause);
    });
    const std::string outcome = !result.incomplete_reason.empty() ? "skipped"
                                : named && untrue.empty()         ? "caught"
                                : findings.empty()                ? "SURVIVED"
                                                                  : "MISNAMED";
    print_row(fault.name, result, outcome, fault.summary, "faults");
    for (const std::string& line : untrue) console_.print("  untrue: " + line);
    document_["faults"].back()["untrue"] = untrue;
  }

  void try_sound(const std::string& spelling) {
    print_sound(
        run_check_of(spelling, {.worlds = {1, 2, 3, 5, 8}, .cases = cases_for_a_sound_target}), "");
  }

  void try_sound_kernel(const std::string& spelling) {
    const auto work = [&](ProcessRunner& runner, TargetResult& result) {
      try_many_seeds(runner, options_.seed, result.report);
    };
    print_sound(try_target(spelling, false, work),
                fmt::format(" under {} seeds, on simulated GPUs", seeds_for_a_sound_kernel));
  }

  void print_sound(const TargetResult& result, const std::string& how) {
    const bool ran = result.incomplete_reason.empty() && result.report.nontrivial_cases > 0;
    print_row(result.target, result,
              !result.report.findings.empty() ? "BLAMED"
              : ran                           ? "clean"
                                              : "skipped",
              "sound, in " + counted(result.report.cases, "case") + how, "sound_targets");
  }

  void try_mutants() {
    const MutationScore score = run_mutation_test(
        mutant_count, options_.seed, [](const Algorithm& algorithm, const Shape& shape) {
          throw_if_interrupted();
          return prove(algorithm, shape);
        });
    console_.print(fmt::format(
        "\nThe prover against the properties, on {} of the built-in schedules:\n"
        "  the properties caught {} of the {} that the prover calls wrong\n"
        "  they passed {} of the {} that it proves\n"
        "  {} would hang or leave their buffers, and were not run",
        counted(score.mutants, "mutant"), with_commas(score.caught), with_commas(score.wrong),
        with_commas(score.passed), with_commas(score.proved), with_commas(score.unrunnable)));
    for (const std::string& disagreement : score.disagreements)
      console_.print("FAIL  " + disagreement);
    disagreements_ = score.disagreements.size();
    document_["mutation"] = {{"mutants", score.mutants},
                             {"wrong", score.wrong},
                             {"wrong_only_in_order", score.reordered},
                             {"caught", score.caught},
                             {"proved", score.proved},
                             {"passed", score.passed},
                             {"not_run", score.unrunnable},
                             {"disagreements", score.disagreements}};
  }

  void print_row(const std::string& name, const TargetResult& result, const std::string& outcome,
                 const std::string& summary, const char* list) {
    ++counts_[outcome];
    std::string marks;
    for (const Property property : every<Property>()) {
      char mark = '.';
      for (const Finding& finding : result.report.findings) {
        if (const auto severity = finding.severity_of(property))
          mark = severity == Severity::violation ? 'X' : 'w';
      }
      marks += {mark, ' '};
    }
    console_.print(
        fmt::format("{:{}}{} {:9}{}", name, name_width, marks, outcome,
                    result.incomplete_reason.empty() ? summary : result.incomplete_reason));
    if (outcome == "MISNAMED" || outcome == "BLAMED") {
      for (const Finding& finding : result.report.findings)
        console_.print(format_finding(result, finding));
    }
    Json entry{{"name", name},
               {"outcome", lower_case(outcome)},
               {"summary", summary},
               {"seconds", result.report.seconds}};
    entry["findings"] = to_json(result, false)["findings"];
    document_[list].push_back(std::move(entry));
  }

  const SelftestOptions& options_;
  Console console_;
  Stopwatch watch_;
  std::map<std::string, std::size_t> counts_;
  std::size_t disagreements_ = 0;
  bool had_environment_error_ = false;
  Json document_ = new_results("selftest", options_.seed);
};

}  // namespace

int run_selftest(const SelftestOptions& options) { return SelftestRun(options).run(); }

}  // namespace lockstep
