#include <filesystem>
#include <list>

#include <fmt/core.h>

#include "collectives/algorithm.hpp"
#include "harness/cli/commands.hpp"
#include "harness/installation.hpp"
#include "harness/process/interrupt.hpp"
#include "harness/process/process_runner.hpp"
#include "harness/report/check_text.hpp"
#include "harness/report/console.hpp"
#include "harness/report/known_findings.hpp"
#include "harness/report/saved_case.hpp"
#include "properties/lab.hpp"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

/// Shared among the built-ins, so that a first run stays short however many there are.
constexpr std::size_t cases_in_a_bare_check = 15'000;

/// What was asked for and did not run. Without this a check of nothing would pass.
std::string shortfall_of(const CheckReport& report, const Scope& scope) {
  if (report.telling_cases == 0) {
    return "no case ran that moves any data: the target supports none of the types, operators, "
           "collectives or worlds asked for";
  }
  const auto traffic = report.properties.find(Property::traffic);
  if (!scope.traffic_limit.empty() &&
      (traffic == report.properties.end() || traffic->second.cases == 0)) {
    return "--expect-traffic was not checked: no all-reduce's traffic could be observed";
  }
  if (scope.large && report.findings.empty() && !report.coverage.stages.contains(Stage::large)) {
    return "--large was not checked: none of its cases ran";
  }
  return "";
}

class CheckCommand {
 public:
  explicit CheckCommand(const CheckOptions& options)
      : options_(options), console_(options.outputs.takes_stdout()) {}

  int run() {
    // All that can be wrong with the command line comes to light before any long work.
    options_.outputs.require_writable();
    if (!options_.write_known.empty()) require_writable(options_.write_known);
    if (!options_.known.empty()) known_ = KnownFindings::read(options_.known);
    std::list<ProcessRunner> runners = load_targets();

    std::optional<int> signal;
    for (; !runners.empty(); runners.pop_front()) {
      TargetResult& result = results_.emplace_back();
      result.target = runners.front().target().spelling;
      result.library = runners.front().library();
      try {
        throw_if_interrupted();
        check_target(runners.front(), result, runners.size());
      } catch (const Interrupted& interrupted) {
        signal = interrupted.signal;
        result.shortfall = "interrupted";
      } catch (const EnvironmentError& error) {
        result.shortfall = std::string("could not run: ") + error.what();
      }
      known_.apply(result);
      save_cases(runners.front().target(), result);
      print(result);
    }

    console_.print(format_properties(results_));
    console_.print();
    print_total();
    options_.outputs.write(results_, options_.scope.seed, options_.launch);
    if (!options_.write_known.empty() && !signal)
      KnownFindings::write(options_.write_known, results_);
    if (signal) throw Interrupted(*signal);
    return exit_code(results_, options_.outputs.strict);
  }

 private:
  std::list<ProcessRunner> load_targets() {
    std::vector<Target> targets;
    for (const std::string& spelling :
         options_.targets.empty() ? algorithm_names() : options_.targets) {
      const auto same = [&](const Target& target) { return target.spelling == spelling; };
      if (std::none_of(targets.begin(), targets.end(), same))
        targets.push_back(parse_target(spelling, options_.launch.mpi));
    }
    const bool any_mpi =
        std::any_of(targets.begin(), targets.end(), [](const Target& t) { return t.uses_mpi(); });
    if (!any_mpi && (!options_.launch.mca.empty() || !options_.launch.launcher.empty())) {
      throw UsageError("--mca and --launcher apply to targets that run on MPI, and none is named");
    }
    std::list<ProcessRunner> runners;
    for (const Target& target : targets) runners.emplace_back(target, options_.launch);
    return runners;
  }

  void check_target(ProcessRunner& runner, TargetResult& result, std::size_t targets_left) {
    Scope scope = options_.scope;
    scope.mistake = runner.target().mistake;
    if (options_.targets.empty() && !scope.cases && !scope.seconds && !scope.large) {
      scope.cases = cases_in_a_bare_check / algorithm_names().size();
    }
    if (scope.seconds)
      scope.seconds =
          std::max(*scope.seconds - watch_.seconds(), 0.1) / static_cast<double>(targets_left);
    const Stopwatch watch;
    check(runner, scope, result.report,
          [&](const CheckReport& report, int world, bool investigating) {
            if (!console_.wants_progress()) return;
            console_.progress(fmt::format(
                "{:.0f} s, {}, {}{}: {}", watch.seconds(),
                counted(static_cast<std::size_t>(world), "rank"), counted(report.cases, "case"),
                investigating ? ", looking into a failure" : "", result.target));
          });
    result.shortfall = shortfall_of(result.report, scope);
    if (runner.target().kind == Target::Kind::mpi_function) note_inherited_faults(result);
  }

  /// A function that reduces with MPI_Reduce_local has the library's faults of arithmetic.
  void note_inherited_faults(TargetResult& result) const {
    for (Finding& finding : result.report.findings) {
      if (finding.symptom.property != Property::result || !finding.needs_type) continue;
      ProcessRunner library(parse_target("mpi", ""), options_.launch);
      for (const Symptom& symptom :
           Lab(library, "", "").run(finding.tried, {.explain = true}).symptoms) {
        if (symptom.cause != finding.symptom.cause) continue;
        finding.symptom.notes.push_back(
            result.library +
            " fails this case too: the function may inherit the fault from its reductions");
      }
    }
  }

  void save_cases(const Target& target, TargetResult& result) {
    const LaunchOptions& launch = options_.launch;
    for (Finding& finding : result.report.findings) {
      const std::string stem = target.slug() + "-" + name_of(finding.symptom.property);
      const int number = ++stems_[stem];
      const std::string name =
          number == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, number);
      std::error_code ignored;
      const SavedCase saved{
          .target = target.spelling,
          .directory = !target.library.empty() && fs::path(target.library).is_relative()
                           ? fs::current_path(ignored).string()
                           : "",
          .mpi = target.uses_mpi() ? find_mpi(launch.mpi).flavour : "",
          .mca = target.uses_mpi() ? launch.mca : std::vector<Setting>(),
          .wide_count = launch.wide_count,
          .traffic_limit = options_.scope.traffic_limit,
          .tried = finding.tried,
          .intermittent = finding.intermittent()};
      try {
        const std::string path = fs::path(options_.case_folder) / name;
        saved.write(path, finding.symptom);
        finding.replay = path;
      } catch (const EnvironmentError& error) {
        finding.symptom.notes.push_back(
            fmt::format("not saved for replay ({}); choose a folder with --out", error.what()));
      }
    }
  }

  void print(const TargetResult& result) {
    for (const Finding& finding : result.report.findings)
      console_.print(format_finding(result, finding) + "\n");
    console_.print(format_summary(result, options_.outputs.strict) + "\n");
  }

  void print_total() {
    std::map<Standing, std::size_t> standings;
    std::size_t cases = 0;
    for (const TargetResult& result : results_) {
      ++standings[result.standing(options_.outputs.strict)];
      cases += result.report.cases;
    }
    console_.print(
        fmt::format("{}: {} passed, {} failed, {} could not run; {} in {:.1f} s, seed {}",
                    counted(results_.size(), "target"), standings[Standing::pass],
                    standings[Standing::fail], standings[Standing::skipped], counted(cases, "case"),
                    watch_.seconds(), options_.scope.seed));
  }

  const CheckOptions& options_;
  Console console_;
  Stopwatch watch_;
  KnownFindings known_;
  std::vector<TargetResult> results_;
  std::map<std::string, int> stems_;  ///< How many saved cases have each name.
};

}  // namespace

int run_check(const CheckOptions& options) { return CheckCommand(options).run(); }

}  // namespace lockstep
