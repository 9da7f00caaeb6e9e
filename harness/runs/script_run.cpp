#include "harness/runs/script_run.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/junit.hpp"
#include "harness/output/text/script_text.hpp"
#include "harness/results/script_file.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/outer_launcher.hpp"

namespace lockstep {
namespace {

constexpr std::uint64_t max_script_bytes = 64 << 20;

ScriptResult run_and_judge(const ScriptOptions& options, Console& console) {
  const Stopwatch watch;
  const char* who = "the ranks";
  script::ScriptLaunch launch(options.job, options.launch, [&](const script::Record& record) {
    if (!console.wants_progress()) return;
    console.progress(fmt::format(
        "{:.0f} s, {}: {}", watch.seconds(), who,
        record.steps.empty() ? "starting" : fmt::format("step {}", record.steps.size() - 1)));
  });
  const script::RanksRun run = launch.run_ranks();
  who = "one process";
  const script::Record& first = run.ranks[0];
  ScriptResult result{.script = options.job.script,
                      .ranks = options.job.ranks,
                      .torch = first.torch,
                      .device = first.device,
                      .parameters = first.trained_elements(),
                      .gradient_scale = options.gradient_scale};
  result.verdict = judge_script(run, options.gradient_scale, [&](const script::Order& order) {
    return launch.run_one_process(order, run.ranks);
  });
  result.seconds = watch.seconds();
  return result;
}

}  // namespace

int run_script(const ScriptOptions& options) {
  const Outputs& outputs = options.outputs;
  read_file(options.job.script, max_script_bytes);
  refuse_to_overwrite({options.job.script}, {outputs.json, outputs.junit, outputs.textfile});
  outputs.require_writable();
  leave_ranks_to_first_copy();

  Console console(outputs.takes_stdout());
  console.print(fmt::format("train  {}   on {}", options.job.script,
                            counted(static_cast<std::size_t>(options.job.ranks), "rank")));
  ScriptResult result{.script = options.job.script, .ranks = options.job.ranks};
  std::optional<int> signal;
  try {
    result = run_and_judge(options, console);
    console.print(format_script_result(result, options.allow_skips));
  } catch (const Interrupted& interrupted) {
    signal = interrupted.signal;
    result.verdict.failure = "interrupted";
  }

  Json document = new_results("train", options.job.seed, options.launch);
  add_to(document, result,
         [&](const script::Mistake& found) { return format_mistake(result.script, found); });
  int code = outputs.publish(document, result.exit_code(options.allow_skips));
  if (!outputs.junit.empty()) {
    try_output(code,
               [&] { write_output(outputs.junit, format_junit(result, options.allow_skips)); });
  }
  if (signal) throw Interrupted(*signal);
  return code;
}

}  // namespace lockstep
