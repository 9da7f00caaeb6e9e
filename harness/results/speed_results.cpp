#include "harness/results/speed_results.hpp"

#include <fmt/core.h>

#include "collectives/types/collective.hpp"

namespace lockstep {
namespace {

/// Pairs the two sweeps' repetitions at each size. Returns nothing if they have no size with
/// repetitions in common.
std::optional<Speedup> speedup_of(const Sweep& first, const Sweep& other) {
  std::vector<Speedup::AtSize> sizes;
  std::vector<std::vector<double>> by_repetition;
  for (const Measurement& ours : first.measurements) {
    for (const Measurement& theirs : other.measurements) {
      if (ours.bytes != theirs.bytes || ours.in_place != theirs.in_place) continue;
      std::vector<double> paired(std::min(ours.samples.size(), theirs.samples.size()));
      if (paired.empty()) continue;
      by_repetition.resize(std::max(by_repetition.size(), paired.size()));
      for (std::size_t i = 0; i < paired.size(); ++i)
        by_repetition[i].push_back(paired[i] = theirs.samples[i] / ours.samples[i]);
      sizes.push_back({&ours, median(paired), interval_of_median(paired)});
    }
  }
  if (sizes.empty()) return std::nullopt;
  // A gate times some sizes more often than others, and a mean over only those would mislead.
  std::erase_if(by_repetition, [&](const auto& ratios) { return ratios.size() < sizes.size(); });
  std::vector<double> means(by_repetition.size());
  std::transform(by_repetition.begin(), by_repetition.end(), means.begin(), geometric_mean);
  return Speedup{&first, &other, sizes, median(means), interval_of_median(means)};
}

/// Returns null for a collective that Lockstep does not run.
const CollectiveInfo* collective_row_named(std::string_view name) {
  for (const CollectiveInfo& row : collective_table) {
    if (name == row.name || contains(split(row.aliases, ' '), name)) return &row;
  }
  return nullptr;
}

}  // namespace

double bus_factor(std::string_view collective, int ranks) {
  if (const CollectiveInfo* row = collective_row_named(collective)) return row->bus_factor(ranks);
  // The others come from logs. In them, a rank keeps one chunk and transfers the rest.
  return (ranks - 1.0) / ranks;
}

std::string usual_name_of(std::string_view collective) {
  const CollectiveInfo* row = collective_row_named(collective);
  return std::string(row != nullptr ? row->name : collective);
}

bool is_reduction(std::string_view collective) {
  const CollectiveInfo* row = collective_row_named(collective);
  return row != nullptr ? row->reduces : collective.find("reduce") != std::string_view::npos;
}

Measurement& Sweep::add(std::uint64_t bytes, bool in_place, double seconds) {
  const double algbw = bytes == 0 ? 0 : static_cast<double>(bytes) / seconds;
  return measurements.emplace_back(
      Measurement{bytes, in_place, seconds, algbw, algbw * bus_factor(collective, ranks)});
}

Sweep Sweep::identity() const {
  Sweep copy = *this;
  copy.measurements.clear();
  return copy;
}

bool Sweep::has_same_calls(const Sweep& other) const {
  return std::tie(collective, ranks, dtype, op, root) ==
         std::tie(other.collective, other.ranks, other.dtype, other.op, other.root);
}

std::optional<Fit> Sweep::fit() const {
  std::vector<double> bytes;
  std::vector<double> seconds;
  for (const Measurement& measurement : measurements) {
    // A call with no data may return at once, so its time says nothing about latency.
    if (measurement.bytes == 0) continue;
    bytes.push_back(static_cast<double>(measurement.bytes));
    seconds.push_back(measurement.seconds);
  }
  return fit_line(bytes, seconds);
}

std::string Sweep::describe() const {
  return fmt::format("{}  {}{}  {}", collective, dtype, op == "none" ? "" : " " + op,
                     counted(static_cast<std::size_t>(ranks), "rank")) +
         describe_variant();
}

std::string Sweep::describe_variant() const {
  return (root ? fmt::format("  root {}", *root) : "") + (flags.empty() ? "" : "  " + flags);
}

std::size_t TrainingMeasurement::slowest_rank() const {
  return static_cast<std::size_t>(std::max_element(working_seconds.begin(), working_seconds.end()) -
                                  working_seconds.begin());
}

std::string TrainingMeasurement::describe() const {
  return fmt::format("train {}  {}  {}  batch {} in {}  buckets of {}", strategy, study,
                     counted(static_cast<std::size_t>(ranks), "rank"), batch,
                     counted(accumulate, "part"), byte_size(bucket_bytes));
}

bool SpeedResults::is_wrong() const {
  const auto failed = [](const auto& any) { return any.verdict == Status::fail; };
  return shows_wrong_results || std::any_of(sweeps.begin(), sweeps.end(), failed) ||
         std::any_of(training.begin(), training.end(), failed);
}

bool SpeedResults::is_complete() const {
  const auto ran = [](const auto& any) { return any.verdict != Status::skipped; };
  return !lost_runs && std::all_of(sweeps.begin(), sweeps.end(), ran) &&
         std::all_of(training.begin(), training.end(), ran);
}

std::optional<double> Speedup::mean_for(bool in_place) const {
  std::vector<double> ratios;
  for (const AtSize& size : sizes) {
    if (size.ours->in_place == in_place) ratios.push_back(size.ratio);
  }
  return ratios.empty() ? std::nullopt : std::optional(lockstep::geometric_mean(ratios));
}

std::vector<Speedup> speedups(const SpeedResults& results) {
  std::vector<Speedup> all;
  for (const Sweep& first : results.sweeps) {
    if (first.target != results.sweeps[0].target) continue;
    for (const Sweep& other : results.sweeps) {
      if (other.target == first.target || !first.has_same_calls(other)) continue;
      if (auto speedup = speedup_of(first, other)) all.push_back(*std::move(speedup));
    }
  }
  return all;
}

}  // namespace lockstep
