#include "harness/output/text/speed_text.hpp"

#include <cmath>

#include <fmt/core.h>

#include "harness/output/text/console.hpp"

namespace lockstep {
namespace {

constexpr const char* oversubscribed_note =
    "OVERSUBSCRIBED: ranks share cores or GPUs, so this times the scheduler as much as the target";

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

/// Formats the confidence interval of the median relative to `centre`, as in "-1% +3%".
std::string relative_interval(double centre, const std::vector<double>& samples) {
  const Interval interval = interval_of_median(samples);
  return fmt::format("-{:.0f}% +{:.0f}%", 100 * (1 - interval.low / centre),
                     100 * (interval.high / centre - 1));
}

std::string interval_heading(const std::vector<double>& samples) {
  return fmt::format("{:.0f}% interval", std::floor(100 * interval_of_median(samples).confidence));
}

/// Formats a number with fewer decimals the larger it is, for about three significant digits.
std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : value >= 1 ? 2 : 3);
}

const char* describe_difference(const Interval& interval) {
  if (interval.confidence < 0.9) return "too few repetitions to tell";
  return interval.low > 1 ? "faster" : interval.high < 1 ? "slower" : "no clear difference";
}

}  // namespace

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return three_digits(seconds * 1e6) + " us";
  return seconds < 1 ? three_digits(seconds * 1e3) + " ms" : three_digits(seconds) + " s";
}

std::string format_bandwidth(double bytes_per_second) {
  return three_digits(bytes_per_second / 1e9) + " GB/s";
}

std::string format_sweep(const Sweep& sweep) {
  const Measurement& first = sweep.measurements.at(0);
  Table table{
      {"size", "", "median", interval_heading(first.samples), "p99", "algbw GB/s", "busbw GB/s"}};
  if (sweep.link_bandwidth) table[0].emplace_back("efficiency");
  if (first.bare_seconds) table[0].emplace_back("/ bare loop");
  if (first.local_add_seconds) table[0].emplace_back("/ local add");
  for (const bool in_place : {false, true}) {
    for (const Measurement& m : sweep.measurements) {
      if (m.in_place != in_place) continue;
      table.push_back({byte_size(m.bytes), placement(in_place), format_seconds(m.seconds),
                       relative_interval(m.seconds, m.samples),
                       m.p99 ? format_seconds(*m.p99) : "-", three_digits(m.algbw / 1e9),
                       three_digits(m.busbw / 1e9)});
      if (sweep.link_bandwidth) table.back().push_back(percent(m.busbw / *sweep.link_bandwidth));
      for (const auto& other : {m.bare_seconds, m.local_add_seconds}) {
        if (other) table.back().push_back(fmt::format("{:.3f}", m.seconds / *other));
      }
    }
  }
  std::vector<std::string> lines{sweep.target + "   " + sweep.describe(),
                                 format_number_table(table)};
  if (sweep.flags.find("-R") != std::string::npos)
    lines.emplace_back("  the buffers are registered, not private");
  if (sweep.over_ranks != OverRanks::slowest)
    lines.push_back(std::string("  each time is ") + describe(sweep.over_ranks));
  if (const auto fit = sweep.fit()) {
    lines.push_back(fmt::format("  fit: {} + size / {}, off by at most {:.0f}%",
                                format_seconds(fit->latency), format_bandwidth(fit->bandwidth),
                                100 * fit->worst_error));
  }
  if (sweep.link_bandwidth) {
    lines.push_back(fmt::format(
        "  efficiency is busbw over a link of {} ({}{})", format_bandwidth(*sweep.link_bandwidth),
        sweep.link_source == "given" ? "" : "measured by ", sweep.link_source));
  }
  if (sweep.machine.oversubscribed) lines.push_back(std::string("  ") + oversubscribed_note);
  return joined(lines, "\n");
}

std::vector<std::string> import_summary_row(const Sweep& sweep) {
  std::set<std::uint64_t> sizes;
  std::vector<double> bandwidths;
  bool checked = false;
  for (const Measurement& m : sweep.measurements) {
    sizes.insert(m.bytes);
    bandwidths.push_back(m.busbw);
    checked = checked || m.wrong.has_value();
  }
  const char* results = sweep.verdict == Status::fail ? "WRONG" : checked ? "right" : "unchecked";
  return {sweep.source,
          sweep.target,
          sweep.describe(),
          byte_size(*sizes.begin()) + " to " + byte_size(*sizes.rbegin()),
          describe(sweep.over_ranks),
          fmt::format("{:.6g}", mean(bandwidths) / 1e9),
          std::string(results) + (sweep.complete ? "" : ", cut off")};
}

std::string format_speedup(const Speedup& speedup) {
  const auto range = [](const Interval& interval) {
    return three_digits(interval.low) + " to " + three_digits(interval.high);
  };
  Table table{{"size", "", "times as fast", interval_heading(speedup.sizes[0].ours->samples), ""}};
  double least = HUGE_VAL;
  for (const bool in_place : {false, true}) {
    for (const auto& [ours, ratio, interval] : speedup.sizes) {
      if (ours->in_place != in_place) continue;
      least = std::min(least, ratio);
      table.push_back({byte_size(ours->bytes), placement(in_place), three_digits(ratio),
                       range(interval), describe_difference(interval)});
    }
  }
  const auto out_of_place = speedup.mean_for(false);
  const auto in_place = speedup.mean_for(true);
  const std::string placements =
      out_of_place && in_place ? fmt::format("\n  {:.2f} times out of place, and {:.2f} in place",
                                             *out_of_place, *in_place)
                               : "";
  return fmt::format(
      "{} against {}   {}\n{}\n  {:.2f} times as fast in geometric mean ({}: {}); {:.2f} at its "
      "worst size{}",
      speedup.first->target, speedup.other->target, speedup.first->describe(),
      format_number_table(table), speedup.geometric_mean, range(speedup.interval),
      describe_difference(speedup.interval), least, placements);
}

std::string format_training(const std::vector<TrainingMeasurement>& all,
                            const std::string& target) {
  Table table;
  std::vector<std::string> notes;
  bool oversubscribed = false;
  for (const char* study : {"weak", "strong", "no-overlap", "bucket", "accumulate"}) {
    for (const TrainingMeasurement& m : all) {
      if (m.target != target || m.study != study || m.verdict != Status::pass) continue;
      if (table.empty()) {
        table.push_back({"study", "ranks", "batch", "parts", "bucket", "step",
                         interval_heading(m.samples), "rows/s", "efficiency", "slowest rank"});
      }
      const std::size_t slowest = m.slowest_rank();
      table.push_back(
          {study, std::to_string(m.ranks) + (m.machine.oversubscribed ? "*" : ""),
           std::to_string(m.batch), std::to_string(m.accumulate), byte_size(m.bucket_bytes),
           format_seconds(m.seconds), relative_interval(m.seconds, m.samples),
           fmt::format("{:.0f}", static_cast<double>(m.batch) / m.seconds),
           m.efficiency ? percent(*m.efficiency) : "",
           m.ranks == 1
               ? ""
               : fmt::format("{} (+{:.0f}%)", slowest,
                             100 * (m.working_seconds[slowest] / mean(m.working_seconds) - 1))});
      oversubscribed = oversubscribed || m.machine.oversubscribed;
      if (!m.hidden_share) continue;
      notes.push_back(fmt::format("  overlap hides {:.0f}% of the communication on {} ranks",
                                  100 * *m.hidden_share, m.ranks));
    }
  }
  if (table.empty()) return "";
  if (oversubscribed) notes.push_back(std::string("  * ") + oversubscribed_note);
  notes.insert(notes.begin(), {target + "   train " + all[0].strategy, format_number_table(table)});
  return joined(notes, "\n");
}

}  // namespace lockstep
