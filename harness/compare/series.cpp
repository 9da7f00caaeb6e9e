#include "harness/compare/series.hpp"

#include <utility>

#include <fmt/core.h>

namespace lockstep {
namespace {

std::vector<Series> series_of_times(const SpeedResults& results, const std::string& file) {
  std::vector<Series> all;
  for (const Sweep& sweep : results.sweeps) {
    Series& series = all.emplace_back(Series{
        sweep.target, joined({sweep.collective, sweep.dtype, sweep.op}) + sweep.describe_variant(),
        sweep.ranks, sweep.describe(), sweep.verdict, sweep.machine, results.imported, &sweep,
        file});
    for (const Measurement& m : sweep.measurements) {
      // A call with no data may return at once, so its time is only that of the benchmark's loop.
      if (m.bytes == 0) continue;
      series.readings.insert(
          {{m.in_place, m.bytes}, {m.seconds, m.samples, m.probes, m.rounding / m.seconds}});
    }
  }
  for (const TrainingMeasurement& m : results.training) {
    Series& series = all.emplace_back(Series{m.target, m.describe(), m.ranks, m.describe(),
                                             m.verdict, m.machine, false, nullptr, file});
    if (m.verdict == Status::pass) series.readings.insert({{}, {m.seconds, m.samples, m.probes}});
  }
  return all;
}

/// Repetitions that ran side by side met the same machine, so their ratios need no probes.
Reading ratio_of(const Reading& ours, const Reading& theirs) {
  Reading ratio{.value = ours.value / theirs.value,
                .rounding = ours.rounding + theirs.rounding,
                .seconds = ours.seconds};
  for (std::size_t i = 0; i < std::min(ours.samples.size(), theirs.samples.size()); ++i)
    ratio.samples.push_back(ours.samples[i] / theirs.samples[i]);
  if (!ratio.samples.empty()) ratio.value = median(ratio.samples);
  return ratio;
}

bool has_same_work(const Series& a, const Series& b) {
  return a.sweep != nullptr && b.sweep != nullptr ? a.sweep->has_same_calls(*b.sweep)
                                                  : a.description == b.description;
}

}  // namespace

std::vector<Series> series_of(const SpeedResults& results, const std::string& file,
                              const std::string& reference) {
  std::vector<Series> all = series_of_times(results, file);
  if (reference.empty()) return all;
  std::vector<Series> references;
  std::set<std::string> targets;
  for (const Series& series : all) {
    targets.insert(series.target);
    if (series.target == reference) references.push_back(series);
  }
  if (references.empty() || targets.size() == 1) {
    throw UsageError(fmt::format(
        "--reference: {} has timed {}; each run must time '{}' beside another target", file,
        joined(std::vector(targets.begin(), targets.end())), printable(reference)));
  }
  std::erase_if(all, [&](const Series& series) {
    return series.target == reference && series.verdict != Status::fail;
  });
  for (Series& series : all) {
    const auto beside = std::ranges::find_if(
        references, [&](const Series& other) { return has_same_work(series, other); });
    for (const auto& [key, ours] : std::exchange(series.readings, {})) {
      if (beside != references.end() && beside->readings.contains(key))
        series.readings.insert({key, ratio_of(ours, beside->readings.find(key)->second)});
    }
  }
  return all;
}

std::vector<Difference> differences_of(const std::map<SizeKey, Readings>& by_size) {
  std::vector<Difference> all;
  for (const bool in_place : {false, true}) {
    std::vector<Readings> curve;
    for (const auto& [key, readings] : by_size) {
      if (key.first == in_place) curve.push_back(readings);
    }
    std::ranges::move(differences_along(curve), std::back_inserter(all));
  }
  auto difference = all.begin();
  for (const auto& [key, readings] : by_size) {
    std::tie(difference->size.in_place, difference->size.bytes) = key;
    ++difference;
  }
  return all;
}

}  // namespace lockstep
