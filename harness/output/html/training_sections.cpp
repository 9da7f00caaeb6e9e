#include <array>
#include <map>

#include <fmt/core.h>

#include "harness/output/html/chart.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/results/speed_file.hpp"
#include "trainers/parallel/timeline.hpp"

namespace lockstep::html {
namespace {

using Scale = Axis::Scale;

/// Draws the last step, with two lanes for each rank: one for computation and one for collectives.
void add_timeline(const Node& charts, const JsonField& document) {
  constexpr std::size_t max_ranks = 8;
  std::vector<std::vector<Phase>> ranks;
  double end = 0;
  for (const JsonField& rank : document.items_of("timeline")) {
    if (rank.is_null() || ranks.size() == max_ranks) break;
    ranks.emplace_back();
    for (const JsonField& phase : rank.items()) {
      ranks.back().push_back({phase["phase"].choice<Phase::Kind>(), phase["start"].number(0, 1e9),
                              phase["end"].number(0, 1e9)});
      end = std::max(end, ranks.back().back().end);
    }
  }
  if (end <= 0) return;
  constexpr std::array<std::size_t, 4> colours{0, 2, 3, 1};
  const auto colour = [&](Phase::Kind kind) { return colours.at(static_cast<std::size_t>(kind)); };
  std::vector<Curve> legend;
  for (const Phase::Kind kind : every<Phase::Kind>())
    legend.push_back({name_of(kind), colour(kind)});
  constexpr double left = 56;
  constexpr double width = figure_width - left - 30;
  const double row = std::min(60.0, 248 / static_cast<double>(ranks.size()));
  const double bottom = row * static_cast<double>(ranks.size());
  const Node svg = add_figure(charts, "Overlap in the last step, by each rank's host clock",
                              bottom + 24, legend);
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const double top = row * static_cast<double>(rank) + 4;
    add_label(svg, left - 6, top + row * 0.4 + 4, "end", fmt::format("rank {}", rank));
    for (const Phase& phase : ranks[rank]) {
      add_bar(svg, left + width * phase.start / end,
              top + (phase.kind == Phase::Kind::collective ? row * 0.4 : 0),
              width * (phase.end - phase.start) / end, row * 0.36, colour(phase.kind))
          .add("title", name_of(phase.kind) + ": " + format_seconds(phase.end - phase.start));
    }
  }
  for (const double share : {0.0, 0.5, 1.0})
    add_label(svg, left + width * share, bottom + 17, "middle", seconds_axis().label(end * share));
}

void add_training_run(const Node& section, const JsonField& document) {
  section.add("h3", fmt::format("{} over {}, {} ranks", document["strategy"].text(),
                                document["target"].text(), number_of(document["ranks"])));
  std::vector<std::string> distances;
  for (const auto& [key, words] : {std::pair{"gradient_error", "gradients from one process"},
                                   {"parameter_error", "final weights from one process"},
                                   {"replica_difference", "between replicas"}}) {
    if (const auto field = document.find(key))
      distances.push_back(fmt::format("{} {:.3g}", words, number_of(*field)));
  }
  if (!distances.empty()) section.add("p", "Largest differences: " + joined(distances) + ".");
  const auto by_step = [&](const char* key, Curve curve) {
    double step = 0;
    for (const JsonField& value : document[key].items()) {
      if (!value.is_null()) curve.points.push_back({step, number_of(value)});
      ++step;
    }
    return curve;
  };
  std::vector<Curve> losses{by_step("loss", {"global loss, before each update"})};
  if (document.find("exact_loss")) {
    losses[0].name = "with gradients in " + document["lossy"]["format"].text();
    losses.push_back(by_step("exact_loss", {"an exact run", 1, true}));
  }
  const Node charts = section.box("charts");
  add_chart(charts, "Loss by step", plain_axis(Scale::linear), plain_axis(Scale::linear), losses);
  add_timeline(charts, document);
}

void add_script_run(const Node& section, const JsonField& document) {
  section.add("h3",
              fmt::format("{}, {} ranks", document["script"].text(), number_of(document["ranks"])));
  section.add("p",
              "Dropout, autocast and torch.compile were off, and BatchNorm's statistics fixed.");
  Table table{{"check", "outcome", "detail"}};
  for (const JsonField& check : document["checks"].items())
    table.push_back({check["check"].text(), check["outcome"].text(), check["detail"].text()});
  section.table(table);
}

void add_training_benchmark(Page& page, const NamedResults& run) {
  std::map<std::string, Curve> curves;
  Table table{
      {"target", "study", "ranks", "parts", "bucket", "step", "efficiency", "hidden by overlap"}};
  const auto percent = [](std::optional<double> share) {
    return share ? fmt::format("{:.0f}%", 100 * *share) : "";
  };
  for (const TrainingMeasurement& m : run.results.training) {
    if (m.verdict != Status::pass) continue;
    table.push_back({m.target, m.study,
                     std::to_string(m.ranks) + (m.machine.oversubscribed ? ", oversubscribed" : ""),
                     std::to_string(m.accumulate), byte_size(m.bucket_bytes),
                     format_seconds(m.seconds), percent(m.efficiency), percent(m.hidden_share)});
    if (!m.efficiency) continue;
    const std::string name = m.target + ", " + m.study;
    curves.try_emplace(name, Curve{name, curves.size()})
        .first->second.points.push_back({static_cast<double>(m.ranks), 100 * *m.efficiency});
  }
  if (table.size() == 1) return;
  const Node section = page.section("Training");
  section.add("h3", "The trainer suite, from " + run.name);
  std::vector<Curve> all;
  all.reserve(curves.size());
  for (const auto& [name, curve] : curves) all.push_back(curve);
  add_chart(section.box("charts"), "Measured scaling efficiency by ranks, %",
            plain_axis(Scale::sizes), plain_axis(Scale::linear), all);
  section.table(table);
}

}  // namespace

void add_training(Page& page, const Sources& sources, const std::vector<Speeds>& speeds) {
  for (const Source& source : sources) {
    if (source.kind == "train") {
      const auto add = source.document.find("script") ? add_script_run : add_training_run;
      add(page.section("Training"), source.document);
    }
  }
  for (const Speeds& one : speeds) add_training_benchmark(page, one.results.run);
}

void add_plans(Page& page, const Sources& sources) {
  for (const Source& source : sources) {
    if (source.kind != "plan") continue;
    const Node section = page.section("Modelled scaling");
    section.add("h3", source.name + ": modelled, not measured");
    const Node list = section.add("ul");
    for (const JsonField& assumption : source.document.items_of("assumptions"))
      list.add("li", assumption.text());
    const auto curve = [&](const char* key, const char* name, std::size_t colour, double times) {
      Curve made{name, colour};
      for (const JsonField& row : source.document["rows"].items()) {
        if (const auto value = row.find(key))
          made.points.push_back({number_of(row["ranks"]), times * number_of(*value)});
      }
      return made;
    };
    const Node charts = section.box("charts");
    add_chart(charts, "Modelled weak efficiency by ranks, %", plain_axis(Scale::sizes),
              plain_axis(Scale::linear),
              {curve("weak_efficiency", "no overlap", 0, 100),
               curve("overlapped_efficiency", "bucketed overlap", 1, 100)});
    add_chart(
        charts, "Modelled time by ranks", plain_axis(Scale::sizes), seconds_axis(),
        {curve("allreduce_seconds", "all-reduce", 0, 1), curve("step_seconds", "step", 1, 1)});
  }
}

}  // namespace lockstep::html
