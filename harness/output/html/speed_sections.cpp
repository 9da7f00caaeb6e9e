#include <map>

#include <fmt/core.h>

#include "harness/output/html/chart.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/output/text/speed_text.hpp"

namespace lockstep::html {
namespace {

struct NamedSweep {
  std::string file;
  Sweep sweep;
};

void add_sweeps(const Node& section, const std::vector<NamedSweep>& sweeps) {
  std::vector<Curve> times;
  std::vector<Curve> bandwidths;
  Table table{{"target", "size", "", "time", "busbw"}};
  for (const auto& [file, sweep] : sweeps) {
    const bool alone = std::count_if(sweeps.begin(), sweeps.end(),
                                     [target = &sweep.target](const NamedSweep& other) {
                                       return other.sweep.target == *target;
                                     }) == 1;
    const std::string name = sweep.target +
                             (alone ? "" : ", " + (sweep.source.empty() ? file : sweep.source)) +
                             (sweep.machine.oversubscribed ? " (oversubscribed)" : "");
    const std::size_t colour = times.size() / 2;
    for (const bool in_place : {false, true}) {
      const Curve empty{name + (in_place ? ", in place" : ""), colour, in_place};
      Curve& time = times.emplace_back(empty);
      Curve& bandwidth = bandwidths.emplace_back(empty);
      for (const Measurement& m : sweep.measurements) {
        if (m.in_place != in_place) continue;
        const Interval spread =
            m.samples.empty() ? Interval{m.seconds, m.seconds} : interval_of_median(m.samples);
        const auto bytes = static_cast<double>(m.bytes);
        const double gigabytes = m.busbw * m.seconds / 1e9;
        time.points.push_back({bytes, m.seconds, spread.low, spread.high});
        bandwidth.points.push_back(
            {bytes, m.busbw / 1e9, gigabytes / spread.high, gigabytes / spread.low});
        table.push_back({name, byte_size(m.bytes), placement(in_place), format_seconds(m.seconds),
                         format_bandwidth(m.busbw)});
      }
    }
  }
  const Node charts = section.box("charts");
  add_chart(charts, "Bus bandwidth, GB/s", sizes_axis(), plain_axis(Axis::Scale::decades),
            bandwidths);
  add_chart(charts, "Latency", sizes_axis(), seconds_axis(), times);
  const Node details = section.add("details");
  details.add("summary", "The figures");
  details.table(table);
}

/// Whether a history shows the run, and none ends with it. Its curves would only crowd the charts.
bool is_only_history(const DatedResults& run, const std::vector<History>& histories) {
  const auto has_it = [&](const History& any) { return contains(any.files, run.run.name); };
  const auto ends_with_it = [&](const History& any) { return any.files.back() == run.run.name; };
  return std::ranges::any_of(histories, has_it) && std::ranges::none_of(histories, ends_with_it);
}

void add_speedup(const Node& section, const Speedup& speedup) {
  section.add("h3", fmt::format("{} against {}: {}", speedup.first->target, speedup.other->target,
                                speedup.first->describe()));
  section.add("p", fmt::format("Timed side by side, it is {:.2f} times as fast in geometric mean.",
                               speedup.geometric_mean));
  std::vector<Curve> curves{{placement(false), 0}, {placement(true), 0, true}, {"as fast", 5}};
  for (const auto& [ours, ratio, interval] : speedup.sizes) {
    const auto bytes = static_cast<double>(ours->bytes);
    curves[ours->in_place ? 1 : 0].points.push_back({bytes, ratio, interval.low, interval.high});
    if (ours == speedup.sizes.front().ours || ours == speedup.sizes.back().ours)
      curves[2].points.push_back({bytes, 1});
  }
  add_chart(section.box("charts"), "Times as fast", sizes_axis(), plain_axis(Axis::Scale::decades),
            curves);
}

void add_comparison(const Node& section, const JsonField& document) {
  struct Pair {
    std::vector<Curve> times{
        {"baseline", 5}, {"new", 0}, {"baseline, in place", 5, true}, {"new, in place", 0, true}};
    std::vector<Curve> changes{{"change", 0},
                               {"flagged from", 1},
                               {"change, in place", 0, true},
                               {"flagged from, in place", 1, true}};
  };
  std::map<std::string, Pair> runs;
  Table slower{{"", "run", "size", "baseline", "new", "change"}};
  for (const JsonField& row : document["comparisons"].items()) {
    const std::string run = row["target"].text() + ": " + row["description"].text();
    const bool marked = row["change"].text() == "slower";
    const double before = number_of(row["baseline_seconds"]);
    const double now = number_of(row["seconds"]);
    const double change = 100 * number_of(row["slowdown"]);
    std::string size = "a step";
    if (const auto field = row.find("bytes")) {
      const bool in_place = row["in_place"].boolean();
      const double bytes = number_of(*field);
      const std::size_t first = in_place ? 2 : 0;
      size = byte_size(field->whole(0, UINT64_MAX)) + ", " + placement(in_place);
      Pair& pair = runs[run];
      pair.times[first].points.push_back({bytes, before});
      pair.times[first + 1].points.push_back({.x = bytes, .y = now, .marked = marked});
      pair.changes[first].points.push_back({.x = bytes, .y = change, .marked = marked});
      // A size that could hardly be judged would flatten the rest of the chart.
      if (const double detectable = number_of(row["detectable"]); detectable < 10)
        pair.changes[first + 1].points.push_back({bytes, 100 * detectable});
    }
    if (marked)
      slower.push_back({"slower", run, size, format_seconds(before), format_seconds(now),
                        fmt::format("{:+.1f}%", change)});
  }
  for (const JsonField& row : document.items_of("whole_sweeps")) {
    if (row["change"].text() != "slower") continue;
    slower.push_back({"slower", row["target"].text() + ": " + row["description"].text(),
                      "as a whole", format_seconds(number_of(row["baseline_seconds"])),
                      format_seconds(number_of(row["seconds"])),
                      fmt::format("{:+.1f}%", 100 * number_of(row["slowdown"]))});
  }
  if (const auto against = document.find("against"))
    section.add("p", "The baseline is " + against->text() + ", timed side by side.");
  if (const auto reference = document.find("reference"))
    section.add("p", "Changes are those of the ratio to " + reference->text() + ".");
  if (slower.size() > 1) section.table(slower);
  for (const auto& [key, words] :
       {std::pair{"wrong", "Wrong results: "}, {"missing", "Missing: "}, {"warnings", ""}}) {
    for (const JsonField& item : document.items_of(key))
      section.add("p", words + item.text(), {{"class", "warn"}});
  }
  for (const auto& [run, pair] : runs) {
    section.add("h3", run);
    const Node charts = section.box("charts");
    add_chart(charts, "Latency, with regressions ringed", sizes_axis(), seconds_axis(), pair.times);
    add_chart(charts, "Change in time, %", sizes_axis(), plain_axis(Axis::Scale::linear),
              pair.changes);
  }
}

}  // namespace

void add_comparisons(Page& page, const Sources& sources) {
  for (const Source& source : sources) {
    if (const auto comparison = comparison_of(source))
      add_comparison(page.section("Baseline against new"), *comparison);
  }
}

void add_speeds(Page& page, const std::vector<Speeds>& speeds,
                const std::vector<History>& histories) {
  // Measured and imported times are taken in different ways, so they never share a chart.
  for (const bool imported : {false, true}) {
    const auto section = [&] {
      return page.section(imported ? "Imported speed" : "Measured speed");
    };
    std::map<std::string, std::vector<NamedSweep>> runs;
    std::vector<Speedup> ratios;
    std::vector<std::string> warnings;
    for (const Speeds& one : speeds) {
      const auto& [file, results] = one.results.run;
      if (results.imported != imported || is_only_history(one.results, histories)) continue;
      warnings.insert(warnings.end(), results.warnings.begin(), results.warnings.end());
      for (const std::string& target : one.wrong_targets)
        warnings.push_back("No speed is shown for " + target + ", because its check has failed.");
      std::ranges::copy(speedups(results), std::back_inserter(ratios));
      for (const Sweep& sweep : results.sweeps) {
        if (sweep.verdict == Status::fail || sweep.measurements.empty()) continue;
        const bool is_usual = !imported && sweep.over_ranks == OverRanks::slowest;
        const std::string whose =
            is_usual ? "" : std::string("; each time is ") + describe(sweep.over_ranks);
        runs[sweep.describe() + whose].push_back({file, sweep});
      }
    }
    if (!imported && !runs.empty())
      section().add("p", "Lines are medians of repetitions, and bands their confidence intervals.");
    for (const std::string& warning : warnings) section().add("p", warning, {{"class", "warn"}});
    for (const Speedup& speedup : ratios) {
      if (speedup.first->verdict != Status::fail && speedup.other->verdict != Status::fail)
        add_speedup(section(), speedup);
    }
    for (const auto& [description, sweeps] : runs) {
      section().add("h3", description);
      add_sweeps(section(), sweeps);
    }
  }
}

}  // namespace lockstep::html
