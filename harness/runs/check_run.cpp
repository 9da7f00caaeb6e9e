#include "harness/runs/check_run.hpp"

#include <fmt/core.h>

#include "collectives/schedules/algorithm.hpp"
#include "harness/known/known_findings.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/output/text/console.hpp"
#include "harness/results/saved_case.hpp"
#include "harness/runs/mpi_components.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/runs/target_proof.hpp"
#include "harness/runs/target_results.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/process_runner.hpp"
#include "properties/findings/case_runner.hpp"

namespace lockstep {
namespace {

/// A check with no named target divides this many cases among the built-in targets, so that a first
/// run stays short however many there are.
constexpr std::size_t default_check_cases = 15'000;

/// A default check of a slow target then ends within 45 s.
constexpr double seconds_before_sampling = 36;
/// A check of fewer cases than this is meant to be short, and leaves out the far worlds.
constexpr std::size_t min_cases_for_far_worlds = 10'000;

/// Real nodes are better than pretended ones, and a user's launcher may start no others.
bool keeps_real_nodes(const Target& target, const LaunchOptions& launch) {
  return launch.has_launcher() && target.can_spread() &&
         (!launch.control_address.empty() || target.kind != Target::Kind::function);
}

void require_pretendable_nodes(const Target& target, const LaunchOptions& launch) {
  if (!target.uses_mpi())
    throw UsageError(
        fmt::format("--nodes is for targets that run on MPI, and '{}' does not", target.spelling));
  if (keeps_real_nodes(target, launch))
    throw UsageError(
        "--nodes cannot pretend nodes where --launcher or --hostfile places the ranks");
}

/// Makes the worlds those of the named layouts.
void apply_nodes(Scope& scope) {
  if (scope.nodes.empty()) return;
  if (!scope.pretends_nodes) throw UsageError("give --nodes real or layouts of nodes, not both");
  std::set<int> sizes;
  for (const Nodes& nodes : scope.nodes) sizes.insert(nodes.ranks());
  const std::vector<int> worlds(sizes.begin(), sizes.end());
  if (!scope.named.worlds.empty() && scope.named.worlds != worlds)
    throw UsageError(fmt::format("--nodes makes worlds of {} ranks, but --ranks names others",
                                 number_ranges(worlds)));
  scope.worlds = scope.named.worlds = worlds;
}

void require_device_memory(const ProcessRunner& runner) {
  if (runner.capabilities().on_gpu) return;
  throw UsageError(fmt::format("--graphs is for targets on GPUs, and '{}' works on host memory",
                               runner.target().spelling));
}

class CheckRun {
 public:
  explicit CheckRun(const CheckOptions& options)
      : options_(options), console_(options.outputs.takes_stdout()) {}

  int run() {
    // Every mistake on the command line is found before any long work starts.
    options_.outputs.require_writable();
    if (!options_.write_known.empty()) require_writable(options_.write_known);
    if (!options_.known.empty()) known_ = KnownFindings::read(options_.known);
    std::vector<std::string> spellings = options_.targets.empty() ? built_ins() : options_.targets;
    if (options_.require_gpu && !options_.targets.empty()) require_gpu();
    targets_ = spellings.size();
    if (options_.ranks_per_node) set_ranks_per_node(spellings, *options_.ranks_per_node);
    const auto require = [&](const Target& target) {
      if (!options_.scope.nodes.empty()) require_pretendable_nodes(target, options_.launch);
    };
    std::list<ProcessRunner> runners =
        load_targets(spellings, options_.launch, {&results_, options_.allow_skips, require});
    if (options_.scope.graphs) std::ranges::for_each(runners, require_device_memory);
    known_.is_in_light_pass = [this](const CallProfile& call) {
      return present_scope_.is_in_light_pass(call);
    };
    prepare_to_launch(options_.launch);
    for (const TargetResult& result : results_)
      print_result(console_, result, options_.outputs.strict);

    seconds_left_ = options_.scope.seconds.value_or(0);
    std::optional<int> signal;
    for (; !runners.empty(); runners.pop_front()) {
      TargetResult& result = results_.emplace_back(runners.front().new_result());
      result.skips_allowed = options_.allow_skips;
      run_or_record_failure(result.incomplete_reason, signal,
                            [&] { check_target(runners.front(), result, runners.size()); });
      if (options_.targets.empty()) excuse_if_judged_elsewhere(results_);
      known_.apply(result);
      save_cases(runners.front().target(), result);
      print_result(console_, result, options_.outputs.strict);
    }

    for (const std::string& line : left_out_) console_.print(line + "\n");
    console_.print(format_properties(results_));
    console_.print();
    console_.print(fmt::format("{}, seed {}",
                               format_total(results_, options_.outputs.strict, watch_.seconds()),
                               options_.scope.seed));

    int code = options_.outputs.publish("check", results_, options_.scope.seed, options_.launch);
    if (signal) throw Interrupted(*signal);
    if (!options_.write_known.empty())
      try_output(code, [&] { KnownFindings::write(options_.write_known, results_); });
    return code;
  }

 private:
  /// With a launcher, it is the other machines that need GPUs, and `auto@cuda` cannot go there.
  void require_gpu() const {
    const bool launched = options_.launch.has_launcher();
    const ProcessRunner trial(parse_target(launched ? "nccl" : "auto@cuda", ""),
                              launched ? options_.launch : LaunchOptions{});
  }

  /// Returns the built-in targets, including those on GPUs if they can run here.
  std::vector<std::string> built_ins() {
    std::vector<std::string> spellings = algorithm_names();
    spellings.insert(spellings.end(), {"one-shot", "two-shot", "auto@shm"});
    std::map<std::string, std::vector<std::string>> reasons;
    for (const char* spelling : {"nccl", "ring@nccl", "auto@cuda"}) {
      try {
        const ProcessRunner trial(parse_target(spelling, ""), options_.launch);
        spellings.emplace_back(spelling);
      } catch (const EnvironmentError& error) {
        if (options_.require_gpu) throw;
        reasons[split(error.what(), '\n')[0]].emplace_back(spelling);
      }
    }
    for (const auto& [reason, names] : reasons)
      left_out_.push_back(fmt::format("SKIP  {}   {}", joined(names), reason));
    return spellings;
  }

  Scope scope_for(const ProcessRunner& runner) const {
    Scope scope = options_.scope;
    const bool worlds_given = !scope.named.worlds.empty();
    const std::optional<int> own = schedule_file_world(runner);
    if (own && !worlds_given) scope.worlds = {*own};
    // Each launch on a shared GPU takes seconds, so a check with no named target uses one world,
    // sized to the machine's GPUs.
    if (options_.targets.empty() && !worlds_given && runner.target().traits().runs_on_gpus)
      scope.worlds = {std::clamp(runner.gpus().count, 2, 8)};
    // One rank has nobody to race with, and simulated time is scarce.
    if (!worlds_given && runner.capabilities().simulated && runner.capabilities().max_ranks > 1)
      std::erase(scope.worlds, 1);
    if (const std::vector<int>& declared = runner.capabilities().worlds;
        !worlds_given && !declared.empty()) {
      std::erase_if(scope.worlds, [&](int world) { return !contains(declared, world); });
      if (scope.worlds.empty()) scope.worlds = {declared.front()};
    }
    // The check must judge an all-reduce by default, but a schedule file is judged in its own
    // collective.
    if (scope.named.collectives.empty() && !own) scope.named.collectives = {Collective::all_reduce};
    // A plug-in's own declaration must be judged too, unless the user has ruled out all its calls.
    const std::optional<Lossy>& lossy = runner.capabilities().lossy;
    scope.named.lossy = lossy && covers_any(*lossy, scope.collectives, scope.dtypes, scope.ops);
    if (options_.targets.empty() && !scope.cases && !scope.seconds && !scope.large &&
        !scope.whole_sweep)
      scope.cases = default_check_cases / targets_;
    // The user's launcher may have no room for more ranks.
    scope.far_worlds = !worlds_given && !runner.is_launched() &&
                       scope.cases.value_or(SIZE_MAX) >= min_cases_for_far_worlds;
    if (keeps_real_nodes(runner.target(), options_.launch)) scope.pretends_nodes = false;
    const bool has_own_pace = runner.capabilities().on_gpu || runner.capabilities().slow;
    if (!scope.cases && !scope.seconds && !scope.large && !scope.whole_sweep && !has_own_pace)
      scope.seconds_before_sampling = seconds_before_sampling;
    return scope;
  }

  /// Proves the target if it has a schedule, and then runs cases on it. After a failed proof no
  /// cases are run, because they could only find the same fault again.
  void check_target(ProcessRunner& runner, TargetResult& result, std::size_t targets_left) {
    Scope& scope = present_scope_ = scope_for(runner);
    const Stopwatch watch;
    if (runner.schedule() && !runner.trainer_under_test()) {
      prove_target(runner, {scope.worlds, {}, scope.collectives, runner.capabilities().limits},
                   result, console_);
      TargetResult judged = result;
      known_.apply(judged);
      if (!options_.write_known.empty()) judged.report.findings.clear();
      if (judged.status(false) != Status::pass || !judged.unjudged.empty()) return;
      if (scope.worlds.back() > max_world) {
        result.incomplete_reason =
            fmt::format("it is proved, but no more than {} ranks can run", max_world);
        return;
      }
      // The cases start from an empty report, but keep the proof's findings.
      result.report = {.findings = result.report.findings};
      seconds_left_ -= watch.seconds() - runner.start_up_seconds();
    }
    if (scope.seconds)
      scope.seconds = std::max(seconds_left_, 0.1) / static_cast<double>(targets_left);
    run_cases(runner, scope, result);
    seconds_left_ -= scope.seconds.value_or(0);
  }

  void run_cases(ProcessRunner& runner, const Scope& scope, TargetResult& result) {
    const Stopwatch watch;
    const auto show_progress = [&](const CheckReport& report, int world, bool investigating) {
      if (!console_.wants_progress()) return;
      console_.progress(fmt::format(
          "{:.0f} s, {}, {}{}: {}", watch.seconds(),
          counted(static_cast<std::size_t>(world), "rank"), counted(report.cases, "case"),
          investigating ? ", looking into a failure" : "", result.target));
    };
    const auto is_known = [&](const Finding& finding, const Occurrence& seen) {
      return known_.accepts(result.target, finding, seen);
    };
    const auto show_finding = [&](const Finding& finding) {
      const auto is_listed = [&](const Occurrence& seen) { return is_known(finding, seen); };
      if (!std::ranges::all_of(finding.occurrences, is_listed))
        console_.announce(format_first_sight(result, finding, watch.seconds()));
    };
    const std::vector<std::string> unused = unused_components(runner, options_.launch, scope);
    check(runner, scope, result.report, {show_progress, show_finding},
          {.accepts = is_known, .are_being_recorded = !options_.write_known.empty()});
    result.unjudged = result.report.unjudged(scope);
    result.unjudged.insert(result.unjudged.end(), unused.begin(), unused.end());
    const Target& target = runner.target();
    if (target.kind != Target::Kind::function) return;
    if (target.uses_mpi()) note_inherited_faults("mpi", result);
    if (target.uses_mpi()) note_flags_that_may_apply(result);
    if (target.traits().runs_in_python) note_inherited_faults("torch", result);
  }

  /// Adds a note to each wrong result that the library gets wrong too. A function that reduces
  /// with MPI_Reduce_local or dist.all_reduce inherits the library's faults in arithmetic.
  void note_inherited_faults(const std::string& spelling, TargetResult& result) const {
    for (Finding& finding : result.report.findings) {
      if (finding.symptom.property != Property::result || !finding.needs_type) continue;
      // A function that hands a view to the library is not judged on views at all.
      if (finding.tried.has_strided_view() || !finding.tried.nodes.empty()) continue;
      ProcessRunner library(parse_target(spelling, ""), options_.launch);
      for (const Symptom& symptom :
           CaseRunner(library, "").run(finding.tried, {.explain = true}).symptoms) {
        if (symptom.cause != finding.symptom.cause) continue;
        finding.symptom.notes.push_back(
            result.library +
            " fails this case too: the function may inherit the fault from its reductions");
      }
    }
  }

  /// A function may never have been meant for the case that it fails in.
  void note_flags_that_may_apply(TargetResult& result) const {
    for (Finding& finding : result.report.findings) {
      if (!finding.minimal || finding.tried.training) continue;
      const auto is_on_world = [](const Call& call) { return call.group == Group::world; };
      if (!options_.launch.function.initialiser.empty() &&
          !std::ranges::all_of(finding.tried.calls, is_on_world))
        finding.symptom.notes.emplace_back(
            "if it is meant only for MPI_COMM_WORLD, say so with --world-only");
    }
  }

  void save_cases(const Target& target, TargetResult& result) {
    result.replay_flags = replay_flags(target, options_.launch, options_.outputs.strict);
    SavedCase saved = SavedCase::of_check(target, options_.launch);
    saved.traffic_limit = options_.scope.traffic_limit;
    for (Finding& finding : result.report.findings) {
      saved.tried = finding.tried;
      saved.intermittent = finding.intermittent();
      saved.from_proof = finding.from_proof;
      try {
        finding.replay = saved.write(options_.case_folder,
                                     target.slug() + "-" + name_of(finding.symptom.property),
                                     finding.symptom, saved_paths_);
        saved_paths_.insert(finding.replay);
      } catch (const EnvironmentError& error) {
        finding.symptom.notes.push_back(
            fmt::format("not saved for replay ({}); choose a folder with --out", error.what()));
      }
    }
  }

  const CheckOptions& options_;
  Console console_;
  Stopwatch watch_;
  KnownFindings known_;
  Scope present_scope_;  ///< That of the target which is being checked.
  std::size_t targets_ = 0;
  std::vector<std::string> left_out_;
  std::vector<TargetResult> results_;
  std::set<std::string> saved_paths_;
  double seconds_left_ = 0;  ///< What is left of --time.
};

}  // namespace

int run_check(CheckOptions options) {
  Scope& scope = options.scope;
  if (scope.cases && scope.seconds) throw UsageError("give --cases or --time, not both");
  if (scope.whole_sweep && (scope.cases || scope.seconds))
    throw UsageError("--whole-sweep sets no limit, so give neither --cases nor --time with it");
  apply_nodes(scope);
  scope.training = !options.no_training && !options.collectives_given;
  // Otherwise a pass of all-gather alone could stand for an operator that never ran.
  if (!scope.named.ops.empty() && !options.collectives_given)
    std::erase_if(scope.collectives, std::not_fn(reduces));
  require_lossy_call(options.launch, scope.collectives, scope.dtypes, scope.ops);
  // A codec usually hands integers to a library, whose own faults are not what the user asks about.
  // One integer type is enough to show that they are left exact.
  if (options.launch.lossy && !options.dtypes_given)
    std::erase_if(scope.dtypes,
                  [](DType dtype) { return !is_float(dtype) && dtype != DType::i32; });
  // The same goes for MPI's other operators.
  if (options.launch.lossy && scope.named.ops.empty() && scope.named.mpi_types.empty())
    scope.ops = arithmetic_ops();
  return CheckRun(options).run();
}

}  // namespace lockstep
