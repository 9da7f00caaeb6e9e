#include "harness/compare/history.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_history_baselines = 10;

/// The runs of one commit that follow each other.
struct HistoryStep {
  std::string name;
  bool is_commit;
  std::multimap<SizeKey, Reading> readings{};
};

void trace_changes(const std::vector<HistoryStep>& steps, const ComparisonRules& rules,
                   History& history) {
  // One chance of a false alarm is divided among all points, or a long history would have many.
  std::size_t points = 0;
  for (const HistoryStep& step : steps) points += step.readings.size();
  DifferenceTest test(rules.false_alarm_rate / static_cast<double>(points), rules);
  std::map<SizeKey, std::vector<Reading>> since_change;
  for (const HistoryStep& step : steps) {
    std::map<SizeKey, Readings> by_size;
    for (const auto& [key, reading] : step.readings) by_size[key].candidates.push_back(reading);
    std::map<SizeKey, Readings> comparable;
    for (auto& [key, readings] : by_size) {
      std::vector<double> times;
      for (const Reading& reading : readings.candidates) times.push_back(reading.seconds);
      history.sizes[key].push_back({history.steps.size(), median(times)});
      readings.baselines = since_change[key];
      if (!readings.baselines.empty()) comparable[key] = readings;
    }
    for (const Difference& difference : differences_of(comparable)) {
      const SizeKey key{difference.size.in_place, difference.size.bytes};
      History::Point& point = history.sizes[key].back();
      point.compared = test.decide(difference);
      if (point.is_change()) since_change[key].clear();
    }
    for (const auto& [key, reading] : step.readings) {
      std::vector<Reading>& baselines = since_change[key];
      baselines.push_back(reading);
      if (baselines.size() > max_history_baselines) baselines.erase(baselines.begin());
    }
    history.steps.push_back(step.name);
  }
}

}  // namespace

std::vector<History> histories_of(std::vector<DatedResults> runs, const ComparisonRules& rules) {
  std::ranges::stable_sort(runs, {}, &DatedResults::time);
  struct Runs {
    std::vector<std::string> files;
    std::vector<HistoryStep> steps;
  };
  std::map<std::pair<bool, std::string>, Runs> all;
  for (const auto& [run, revision, time] : runs) {
    const bool is_commit = !revision.commit.empty();
    // Several logs are as likely to come from several machines as from several days.
    if (run.results.imported && !is_commit) continue;
    for (const Series& series : series_of(run.results, run.name, rules.reference)) {
      if (series.verdict == Status::fail || series.readings.empty()) continue;
      std::vector<std::string> parts{series.name(), revision.branch, series.machine.hardware};
      std::erase(parts, "");
      auto& [files, steps] = all[{series.imported, joined(parts, "; ")}];
      files.push_back(run.name);
      if (!is_commit || steps.empty() || steps.back().name != revision.commit)
        steps.push_back({is_commit ? revision.commit : time, is_commit});
      steps.back().readings.insert(series.readings.begin(), series.readings.end());
    }
  }
  std::vector<History> histories;
  for (const auto& [key, found] : all) {
    const auto& [files, steps] = found;
    if (steps.size() < 3 && std::ranges::count_if(steps, &HistoryStep::is_commit) < 2) continue;
    trace_changes(steps, rules, histories.emplace_back(History{key.second, key.first, files}));
  }
  return histories;
}

}  // namespace lockstep
