#include "properties/lab.hpp"

#include "properties/training_judge.hpp"

namespace lockstep {

Lab::Lab(Runner& runner, std::string traffic_limit, std::string mistake)
    : runner_(runner),
      terms_{runner.capabilities(), std::move(traffic_limit)},
      mistake_(std::move(mistake)) {}

Verdict Lab::run(const Case& tried, const Trial& trial) {
  constexpr std::size_t most_history = 20'000;
  if (trial.fresh) runner_.discard();
  if (trial.fresh || ranks_ != tried.ranks) {
    history_.clear();
  } else {
    history_.insert(history_.end(), last_calls_.begin(), last_calls_.end());
  }
  if (history_.size() > 2 * most_history)
    history_.erase(history_.begin(), history_.end() - most_history);
  last_calls_ = tried.calls;
  ranks_ = tried.ranks;

  const RunOptions options{.capture = trial.explain, .hasty = trial.hasty};
  Outcome outcome;
  Verdict verdict;
  if (tried.training) {
    TrainingRun run{tried.training->job.build(), tried.training->settings, {}, mistake_};
    run.start = initial_state(run.job);
    TrainingJudge judge(run, tried.ranks, terms_);
    outcome = runner_.train(
        tried.ranks, run, [&](const auto& reports) { judge.step(reports); }, options);
    verdict = judge.finish(outcome);
  } else {
    outcome = runner_.run(tried, options);
    verdict = judge(tried, outcome, terms_, trial.explain);
  }
  seconds_ = outcome.seconds;
  if (verdict.spoils() || tried.monitored) {
    runner_.discard();
    ranks_ = 0;
  }
  return verdict;
}

}  // namespace lockstep
