#include "harness/output/text/coverage_text.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

constexpr std::size_t max_thresholds_shown = 6;
constexpr std::size_t max_node_samples_shown = 2;

std::string type_line(const Coverage& coverage) {
  std::set<DType> dtypes;
  std::size_t names = 0;
  for (const NamedType& type : coverage.types) {
    if (find_mpi_type(type) != nullptr) continue;
    dtypes.insert(type.dtype);
    ++names;
  }
  std::vector<std::string> words = names_of(dtypes);
  if (names > dtypes.size()) words.push_back(fmt::format("under {} names", names));
  std::vector<std::string> parts{joined(words, " ")};
  words.clear();
  for (const MpiType& type : mpi_types()) {
    if (coverage.types.contains(type.type())) words.emplace_back(type.word);
  }
  parts.insert(parts.end(), {joined(words, " "), joined(names_of(coverage.ops), " ")});
  std::erase(parts, "");
  return joined(parts, "; ");
}

std::vector<std::string> case_lines(const Coverage& coverage) {
  std::vector<std::string> stages;
  for (const auto& [stage, cases] : coverage.stages)
    stages.push_back(with_commas(cases) + " " + name_of(stage));
  std::vector<std::string> lines{
      fmt::format("cases: {}{}", joined(stages),
                  coverage.whole_sweep ? "" : " (a sample of the sweep, not all of it)")};
  if (coverage.sampled_as_slow)
    lines.emplace_back(
        "sampled because the target is slow; --whole-sweep, --time 10m or another --seed tries "
        "more");
  if (coverage.calls == 0) return lines;
  std::set<int> full = coverage.worlds;
  std::erase_if(full, [&](int world) { return coverage.light_worlds.contains(world); });
  lines.push_back(fmt::format("worlds of {}{}; {}", world_list(full),
                              coverage.light_worlds.empty()
                                  ? ""
                                  : ", and a light pass in " + world_list(coverage.light_worlds),
                              joined(names_of(coverage.collectives))));
  lines.push_back(type_line(coverage));
  lines.push_back(
      fmt::format("{} from {} to {}, up to {}", counted(coverage.counts.size(), "count"),
                  with_commas(*coverage.counts.begin()), with_commas(*coverage.counts.rbegin()),
                  byte_size(coverage.largest_bytes)));
  lines.push_back(
      fmt::format("{}{}, {} in place, up to {} in a row{}{}", with_commas(coverage.calls),
                  std::string(coverage.behaviour.nonblocking ? " non-blocking call" : " call") +
                      (coverage.calls == 1 ? "" : "s"),
                  with_commas(coverage.in_place_calls), with_commas(coverage.longest_run),
                  coverage.strict_cases == 0
                      ? ""
                      : "; " + counted(coverage.strict_cases, "case") + " under strict MPI",
                  coverage.behaviour.heap_guarded ? "; its heap guarded" : ""));
  return lines;
}

std::string layout_line(const Coverage& coverage) {
  if (coverage.layouts.empty())
    return coverage.behaviour.asks_for_nodes ? "it asks for its node, and no nodes were pretended"
                                             : "";
  std::vector<Nodes> layouts(coverage.layouts.begin(), coverage.layouts.end());
  std::ranges::stable_sort(layouts, {}, &Nodes::ranks);
  std::vector<std::string> words;
  for (const Nodes& nodes : layouts) words.push_back(spelling_of(nodes));
  return fmt::format("pretended nodes, in {}: {}", counted(words.size(), "layout"),
                     joined(words, "  "));
}

/// Those that hold in the most worlds are shown.
std::vector<std::string> threshold_lines(const Coverage& coverage, bool simulated) {
  if (coverage.thresholds.empty()) {
    if (coverage.searched_bytes == 0) return {};
    return {"no threshold was found in its messages, up to " + byte_size(coverage.searched_bytes)};
  }
  struct Seen {
    std::size_t count = 0;
    DType dtype{};
    std::set<int> worlds{};
    bool only_on_nodes = true;
  };
  std::vector<Seen> all;
  for (const Threshold& threshold : coverage.thresholds) {
    auto seen = std::ranges::find(all, threshold.count, &Seen::count);
    if (seen == all.end()) seen = all.insert(seen, {threshold.count, threshold.type.dtype});
    seen->worlds.insert(threshold.world);
    seen->only_on_nodes = seen->only_on_nodes && !threshold.nodes.empty();
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const Seen& seen) { return seen.worlds.size(); });
  const std::size_t hidden = all.size() - std::min(all.size(), max_thresholds_shown);
  all.resize(all.size() - hidden);
  std::ranges::sort(all, {}, &Seen::count);
  std::vector<std::string> lines;
  for (const Seen& seen : all) {
    lines.push_back(fmt::format("threshold: its {} change at {} of {} ({}), in worlds of {}{}",
                                simulated ? "kernels" : "messages", counted(seen.count, "element"),
                                name_of(seen.dtype), byte_size(seen.count * size_of(seen.dtype)),
                                world_list(seen.worlds),
                                seen.only_on_nodes ? " on pretended nodes" : ""));
  }
  if (hidden > 0)
    lines.push_back(fmt::format("and at {}, which --json lists", counted(hidden, "other count")));
  return lines;
}

const char* source_note(const TrafficSample& sample) {
  return sample.monitored ? " (Open MPI's monitoring)" : "";
}

std::vector<std::string> traffic_lines(const CheckReport& report) {
  std::vector<std::string> lines;
  if (!report.traffic.empty()) {
    const TrafficSample& sample = report.traffic.back();
    lines.push_back(fmt::format(
        "traffic for {} on {} ranks: the busiest sent {} bytes, {:.2f} times a ring's{}",
        byte_size(sample.bytes), sample.sent_bytes.size(),
        with_commas(std::ranges::max(sample.sent_bytes)),
        ring_ratio(sample.sent_bytes, sample.bytes), source_note(sample)));
  }
  // The layouts with the fullest nodes are the most like a cluster's.
  std::vector<TrafficSample> samples = report.node_traffic;
  std::ranges::stable_sort(samples, std::greater(), [](const TrafficSample& sample) {
    return std::pair(std::ranges::min(sample.nodes.sizes), sample.nodes.ranks());
  });
  samples.resize(std::min(samples.size(), max_node_samples_shown));
  for (const TrafficSample& sample : samples) {
    const auto [within, between] = sample.within_and_between_nodes();
    lines.push_back(
        fmt::format("traffic for {} on nodes of {}: {} bytes between nodes, and {} within them{}",
                    byte_size(sample.bytes), spelling_of(sample.nodes), with_commas(between),
                    with_commas(within), source_note(sample)));
  }
  return lines;
}

}  // namespace

std::string world_list(const std::set<int>& worlds) {
  return number_ranges({worlds.begin(), worlds.end()});
}

std::vector<std::string> coverage_lines(const CheckReport& report, bool simulated) {
  const Coverage& coverage = report.coverage;
  if (report.cases == 0 || coverage.stages.empty()) return {};
  std::vector<std::string> lines = case_lines(coverage);
  lines.push_back(layout_line(coverage));
  std::ranges::move(threshold_lines(coverage, simulated), std::back_inserter(lines));
  std::ranges::move(traffic_lines(report), std::back_inserter(lines));
  return lines;
}

}  // namespace lockstep
