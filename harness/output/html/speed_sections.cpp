#include <map>

#include <fmt/core.h>

#include "harness/output/html/chart.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/results/speed_file.hpp"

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
      pair.changes[first + 1].points.push_back({bytes, 100 * number_of(row["detectable"])});
    }
    if (marked)
      slower.push_back({"slower", run, size, format_seconds(before), format_seconds(now),
                        fmt::format("{:+.1f}%", change)});
  }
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
    if (source.kind == "compare")
      add_comparison(page.section("Baseline against new"), source.document);
  }
}

void add_speeds(Page& page, const Sources& sources) {
  // Measured and imported times are taken in different ways, so they never share a chart.
  for (const auto& [kind, heading] :
       {std::pair{"bench", "Measured speed"}, {"import", "Imported speed"}}) {
    std::map<std::string, std::vector<NamedSweep>> runs;
    std::vector<std::string> warnings;
    for (const Source& source : sources) {
      if (source.kind != kind) continue;
      for (const JsonField& item : source.document.items_of("warnings"))
        warnings.push_back(item.text());
      for (const Sweep& sweep : read_speed(source.document).sweeps) {
        if (sweep.verdict == Status::fail || sweep.measurements.empty()) continue;
        const bool is_usual = source.kind == "bench" && sweep.over_ranks == OverRanks::slowest;
        const std::string whose =
            is_usual ? "" : std::string("; each time is ") + describe(sweep.over_ranks);
        runs[sweep.describe() + whose].push_back({source.name, sweep});
      }
    }
    if (kind == std::string("bench") && !runs.empty())
      page.section(heading).add(
          "p", "Lines are medians of repetitions, and bands their confidence intervals.");
    for (const std::string& warning : warnings)
      page.section(heading).add("p", warning, {{"class", "warn"}});
    for (const auto& [description, sweeps] : runs) {
      page.section(heading).add("h3", description);
      add_sweeps(page.section(heading), sweeps);
    }
  }
}

}  // namespace lockstep::html
