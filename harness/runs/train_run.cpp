#include "harness/runs/train_run.hpp"

#include <cmath>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/check_text.hpp"
#include "harness/output/text/console.hpp"
#include "harness/output/text/training_summary.hpp"
#include "harness/runs/target_loading.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/process_runner.hpp"
#include "properties/cases/training_calls.hpp"
#include "properties/findings/case_runner.hpp"
#include "properties/judges/format_fit.hpp"
#include "properties/judges/simulation_judge.hpp"
#include "trainers/files/checkpoint.hpp"
#include "trainers/files/job_file.hpp"

namespace lockstep {
namespace {

constexpr int default_ranks = 4;

int ranks_of(const TrainOptions& options) {
  const std::size_t shards = options.settings.shards.size();
  return options.ranks.value_or(
      shards > 0 ? static_cast<int>(std::min<std::size_t>(shards, max_world)) : default_ranks);
}

template <class Value>
std::vector<Value> by_rank(const char* flag,
                           const std::vector<std::pair<std::size_t, Value>>& given, int ranks,
                           Value otherwise) {
  std::vector<Value> values(given.empty() ? 0 : static_cast<std::size_t>(ranks), otherwise);
  for (const auto& [rank, value] : given) {
    if (rank >= values.size())
      throw UsageError(fmt::format("{}: rank {} is not one of {} ranks", flag, rank, ranks));
    values[rank] = value;
  }
  return values;
}

TrainingRun plan_training(const TrainOptions& options, int ranks) {
  if (options.model && !options.job.empty())
    throw UsageError("--model chooses a built-in job; give it or a job file, not both");
  TrainingRun run{
      options.job.empty()
          ? demonstration_job(options.model.value_or(ModelKind::mlp), options.seed).build()
          : read_job(options.job),
      options.settings};
  if (options.precision) run.job.dtype = *options.precision;
  if (options.scale_lr) run.job.optimizer.lr *= ranks;
  run.settings.run_out = by_rank("--run-out", options.run_out, ranks, SIZE_MAX);
  run.settings.delays = by_rank("--delay", options.delays, ranks, 0.0);
  const BatchPlan plan(run.job, run.settings, ranks);
  if (options.micro_batch)
    run.settings.accumulate =
        (plan.largest_shard() + *options.micro_batch - 1) / *options.micro_batch;
  run.start = initial_state(run.job);
  run.checkpoint_every = options.checkpoint.empty() ? 0 : options.checkpoint_every;
  run.last_step = plan.steps() - 1;
  run.machine_seed = options.seed;
  return run;
}

void declare_compression(const TrainOptions& options, const Capabilities& capabilities,
                         TrainingRun& run) {
  run.settings.lossy = capabilities.lossy;
  // The built-in job is in f64 for the sake of a tight bound, which compression gives up anyway.
  if (capabilities.lossy && options.job.empty() && !options.precision) run.job.dtype = DType::f32;
  require_lossy_call(options.launch, {Collective::all_reduce}, {run.job.dtype}, {Op::sum});
}

/// Moves the run's start to its checkpoint, if there is one, and returns the losses until then.
std::vector<double> resume_from_checkpoint(const TrainOptions& options, TrainingRun& run,
                                           int ranks) {
  std::error_code ignored;
  if (options.checkpoint.empty() || !std::filesystem::exists(options.checkpoint, ignored))
    return {};
  if (!options.resume) {
    throw UsageError(fmt::format("'{}' exists; add --resume to continue from it, or remove it",
                                 options.checkpoint));
  }
  Checkpoint checkpoint = read_checkpoint(options.checkpoint, run.job, ranks);
  if (checkpoint.state.step > run.last_step + 1) {
    throw UsageError(fmt::format("{}: is at step {}, but the job has only {}", options.checkpoint,
                                 checkpoint.state.step, run.last_step + 1));
  }
  run.start = std::move(checkpoint.state);
  return std::move(checkpoint.losses);
}

/// The verdict on a training run, and anything that kept it from being complete.
struct TrainingEnd {
  Verdict verdict{};
  std::string
      external_error{};       ///< A problem from outside, which is not a violation by the target.
  std::string unjudged{};     ///< Why the gradient was not judged.
  bool was_finished = false;  ///< The checkpoint was already at the end of the job.
  std::optional<int> signal{};
  std::vector<Symptom> warnings{};  ///< Such as races on simulated GPUs that did no harm.

  std::string incomplete_reason() const {
    return external_error.empty() ? unjudged : external_error;
  }
  Status status() const {
    if (!verdict.symptoms.empty()) return Status::fail;
    return incomplete_reason().empty() ? Status::pass : Status::skipped;
  }
  int exit_code(bool allow_skips) const {
    if (!verdict.symptoms.empty()) return exit_violation;
    const bool excused = unjudged.empty() || allow_skips || was_finished;
    return external_error.empty() && excused ? exit_ok : exit_could_not_run;
  }
};

/// Adds a note to a failure if a plain sum shows that the target compresses more than it declares.
void suggest_format(ProcessRunner& runner, int ranks, const TrainingRun& run, Symptom& symptom) {
  if (symptom.needs_restart || runner.trainer_under_test()) return;
  const Call sum{.type = {run.job.dtype},
                 .count = 1000,
                 .in_place = true,
                 .machine_seed = runner.capabilities().simulated ? 1U : 0U,
                 .lossy = run.settings.lossy};
  CaseRunner case_runner(runner, "");
  const Probe probe = [&](const Case& tried) { return case_runner.probe(tried); };
  // Two ranks have the tightest bounds, which tell the formats apart best.
  const int world = runner.capabilities().has_world(2) ? 2 : ranks;
  if (const auto fit = fitting_format(world, sum, probe))
    symptom.notes.push_back(describe_fit(*fit));
}

/// Runs the codec's own cases after a compressed run that has passed, and adds what they show.
void check_codec(ProcessRunner& runner, int ranks, const TrainingRun& run, TrainingEnd& ending) {
  const Case tried = codec_calls_of_training(run.job, run.settings, ranks, runner.capabilities());
  for (Symptom& symptom : CaseRunner(runner, "").run(tried, {.explain = true}).symptoms) {
    if (symptom.maybe_external) throw EnvironmentError(symptom.message);
    symptom.notes.push_back("in a call like the gradients': " +
                            describe(call_at(tried, symptom), ranks));
    (symptom.is_violation() ? ending.verdict.symptoms : ending.warnings)
        .push_back(std::move(symptom));
  }
}

TrainingEnd train_and_judge(ProcessRunner& runner, int ranks, const TrainingRun& run,
                            TrainingJudge& judge, const StepListener& on_step) {
  if (run.start.step > run.last_step)
    return {.unjudged = "the checkpoint is at the end of the job, so nothing was left to judge",
            .was_finished = true};
  if (!runner.capabilities().limits.allow_training(run.job.dtype)) {
    return {.unjudged =
                "training was not judged, because its calls cannot keep to the target's limits on "
                "counts and alignment"};
  }
  TrainingEnd ending;
  std::vector<Symptom>& symptoms = ending.verdict.symptoms;
  try {
    const Outcome outcome = runner.train(ranks, run, on_step, {});
    ending.verdict = judge.finish(outcome);
    std::ranges::copy_if(symptoms, std::back_inserter(ending.warnings), is_harmless_incident);
    std::erase_if(symptoms, is_harmless_incident);
    if (ending.verdict.unsupported) {
      ending.unjudged = "the target does not support " + outcome.ranks[0]->refusal;
      if (run.job.dtype == DType::f64) ending.unjudged += "; --dtype f32 trains in another type";
    } else if (!symptoms.empty() && symptoms.back().maybe_external) {
      ending.external_error = "could not finish: " + symptoms.back().message;
      symptoms.pop_back();
    } else if (!symptoms.empty()) {
      suggest_format(runner, ranks, run, symptoms[0]);
    } else if (judge.bounded_steps == 0) {
      ending.unjudged = fmt::format(
          "the gradient was not judged: in every step, the bound on rounding in {} would have let "
          "a gradient of zero pass",
          run.settings.lossy ? spelling_of(*run.settings.lossy) : name_of(run.job.dtype));
    }
    if (run.compresses_gradients() && !ending.verdict.unsupported && symptoms.empty() &&
        ending.external_error.empty())
      check_codec(runner, ranks, run, ending);
  } catch (const Interrupted& interrupted) {
    ending = {
        .verdict = judge.so_far(), .external_error = "interrupted", .signal = interrupted.signal};
  } catch (const EnvironmentError& error) {
    ending = {.verdict = judge.so_far(),
              .external_error = std::string("could not finish: ") + error.what()};
  }
  return ending;
}

void print_verdict(Console& console, const TrainOptions& options, const TrainingEnd& ending) {
  const Verdict& verdict = ending.verdict;
  const auto print = [&](const char* word, const Symptom& symptom) {
    console.print(fmt::format("{}  {}   {}\n  {}", word, options.target, name_of(symptom.property),
                              symptom.message));
    for (const std::string& note : symptom.notes) console.print("  " + note);
  };
  for (const Symptom& symptom : verdict.symptoms) print("FAIL", symptom);
  for (const Symptom& symptom : ending.warnings) print("WARN", symptom);
  if (!verdict.symptoms.empty() && options.settings.weighting != Weighting::plain) {
    console.print(fmt::format("  `lockstep check {} --ranks {}{}` looks for the smallest case",
                              shell_word(options.target), ranks_of(options),
                              options.launch.lossy ? " " + describe(*options.launch.lossy) : ""));
  }
  if (!ending.incomplete_reason().empty()) {
    console.print(fmt::format("SKIP  {}   {}", options.target, ending.incomplete_reason()));
  } else if (verdict.symptoms.empty()) {
    console.print(fmt::format("PASS  {}   {}", options.target, joined(names_of(verdict.checked))));
  }
}

}  // namespace

int run_train(TrainOptions options) {
  if (options.resume && options.checkpoint.empty())
    throw UsageError("--resume needs --checkpoint FILE");
  if (options.micro_batch && options.settings.accumulate > 1)
    throw UsageError("give --accumulate or --micro-batch, not both");
  if (options.ranks_per_node) {
    std::vector spellings{options.target};
    set_ranks_per_node(spellings, *options.ranks_per_node);
    options.target = spellings[0];
  }
  options.outputs.require_writable();
  for (const std::string& path : {options.save, options.checkpoint}) {
    if (!path.empty() && path != "-") require_writable(path);
  }
  const int ranks = ranks_of(options);
  TrainingRun run = plan_training(options, ranks);
  std::list<ProcessRunner> runners = load_targets({options.target}, options.launch);
  ProcessRunner& runner = runners.front();
  declare_compression(options, runner.capabilities(), run);
  const BackendTraits& backend = runner.target().traits();
  if (!options.device.empty() && options.device != backend.device) {
    throw UsageError(fmt::format(
        "--device: '{}' works on {}", options.target,
        backend.device != "cpu" ? "GPUs; choose " + backend.device + ", or a target such as ring"
                                : "host memory; choose nccl, ring@nccl, auto@cuda or auto@sim"));
  }

  prepare_to_launch(options.launch);
  // The checkpoint is read only now that one copy is left. Another copy could otherwise mistake the
  // first one's new checkpoint for an old one.
  std::vector<double> losses = resume_from_checkpoint(options, run, ranks);

  const BatchPlan plan(run.job, run.settings, ranks);
  TrainingJudge judge(run, ranks, {runner.capabilities(), "", runner.trainer_under_test()});
  TrainingSummary summary(run, plan, judge, ranks, std::move(losses), !backend.simulated);
  Console console(options.outputs.takes_stdout());
  console.print(fmt::format("train  {}   {} over {}\n{}",
                            options.job.empty() ? "the built-in job" : options.job,
                            name_of(run.settings.strategy), options.target, summary.heading()));
  if (backend.runs_on_gpus && !runner.is_spread())
    console.print("  " + describe_gpus(runner.gpus(), ranks));
  if (run.start.step > 0) console.print(fmt::format("  resumed at step {}", run.start.step));

  const std::size_t stride = (plan.steps() + 9) / 10;
  int checkpoints = exit_ok;
  const auto on_step = [&](const std::vector<StepReport>& reports) {
    judge.step(reports);
    summary.add(reports);
    const std::size_t step = reports[0].step;
    if (run.reports_moments(step) && judge.holds()) {
      try_output(checkpoints, [&] {
        write_checkpoint(options.checkpoint, run.job, ranks, {judge.state(), summary.losses()});
      });
    }
    const auto line = [&] {
      return fmt::format(
          "  step {:>{}}  loss {:.6f}{}", step, std::to_string(run.last_step).size(),
          reports[0].loss,
          run.settings.lossy ? fmt::format("  exact run {:.6f}", judge.exact_losses.back()) : "");
    };
    if (step % stride == 0 || step == run.last_step) console.print(line());
    if (console.wants_progress()) console.progress(line());
  };

  TrainingEnd ending = train_and_judge(runner, ranks, run, judge, on_step);
  const auto& seen = summary.losses();
  if (const auto lost = std::find_if_not(seen.begin(), seen.end(),
                                         [](double loss) { return std::isfinite(loss); });
      lost != seen.end() && ending.verdict.symptoms.empty() && ending.external_error.empty()) {
    ending.external_error =
        fmt::format("the job itself diverges at step {}, so nothing after that could be checked",
                    lost - seen.begin());
  }
  if (!ending.verdict.symptoms.empty()) summary.withhold_quality();
  if (const std::string figures = summary.figures(); !figures.empty())
    console.print(figures + "\n");
  print_verdict(console, options, ending);
  if (const std::size_t steps = judge.state().step - run.start.step;
      ending.status() == Status::pass && judge.bounded_steps < steps) {
    console.print(fmt::format(
        "  the gradient was judged in {} of {}; in the others it lay within rounding of zero",
        with_commas(judge.bounded_steps), counted(steps, "step")));
  }

  Json document = new_results("train", options.seed, options.launch, {runner.new_result()});
  document["device"] = backend.device;
  if (backend.simulated) document["simulated"] = true;
  document.update({{"job", options.job},
                   {"target", options.target},
                   {"verdict", name_of(ending.status())},
                   {"findings", Json::array()}});
  if (!ending.incomplete_reason().empty()) document["shortfall"] = ending.incomplete_reason();
  for (const Symptom& symptom : ending.verdict.symptoms)
    document["findings"].push_back(to_json(symptom));
  for (const Symptom& symptom : ending.warnings) document["findings"].push_back(to_json(symptom));
  summary.add_to(document);

  int code = ending.exit_code(options.allow_skips);
  if (code == exit_ok) code = checkpoints;
  if (!options.save.empty() && judge.state().step == plan.steps())
    try_output(code, [&] { write_weights(options.save, run.job, judge.state().weights); });
  code = options.outputs.publish(document, code);
  if (ending.signal) throw Interrupted(*ending.signal);
  return code;
}

}  // namespace lockstep
