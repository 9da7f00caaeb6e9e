#include <fmt/core.h>

#include "collectives/support/time_text.hpp"
#include "harness/output/html/chart.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/output/text/speed_text.hpp"

namespace lockstep::html {
namespace {

/// Shortens a hash as git does, and a time to its month and day.
std::string short_step_name(const std::string& name) {
  if (name.size() > 12 && name.find_first_not_of("0123456789abcdef") == std::string::npos)
    return name.substr(0, 7);
  return parse_time(name) ? name.substr(5, 5) : name;
}

std::string name_of_size(std::uint64_t bytes) { return bytes == 0 ? "a step" : byte_size(bytes); }

Table changes_in(const History& history) {
  std::multimap<std::size_t, std::vector<std::string>> by_step;
  for (const auto& [key, points] : history.sizes) {
    const auto& [in_place, bytes] = key;
    for (const History::Point& point : points) {
      if (!point.compared || !point.is_change()) continue;
      by_step.insert(
          {point.step,
           {name_of(point.compared->change), history.steps[point.step],
            name_of_size(bytes) + (bytes == 0 ? "" : std::string(", ") + placement(in_place)),
            format_seconds(point.compared->baseline_seconds), format_seconds(point.seconds),
            fmt::format("{:+.1f}%", 100 * point.compared->slowdown)}});
    }
  }
  Table table{{"", "at", "size", "before", "after", "change"}};
  for (auto row = by_step.rbegin(); row != by_step.rend(); ++row) table.push_back(row->second);
  return table;
}

void add_history(const Node& section, const History& history) {
  section.add("h3", history.title);
  const Table changes = changes_in(history);
  if (changes.size() > 1) {
    section.table(changes);
  } else {
    section.add("p", "No change stands out from the noise, which may still hide one.");
  }
  std::map<std::uint64_t, std::vector<Curve>> by_size;
  std::set<std::uint64_t> changed;
  for (const auto& [key, points] : history.sizes) {
    const auto& [in_place, bytes] = key;
    Curve& curve =
        by_size[bytes].emplace_back(Curve{bytes == 0 ? "step" : placement(in_place), 0, in_place});
    for (const History::Point& point : points) {
      curve.points.push_back(
          {.x = static_cast<double>(point.step), .y = point.seconds, .marked = point.is_change()});
      if (point.is_change()) changed.insert(bytes);
    }
  }
  const Axis steps{Axis::Scale::steps, [&](double step) {
                     const auto index = static_cast<std::size_t>(step);
                     return step >= 0 && index < history.steps.size()
                                ? short_step_name(history.steps[index])
                                : "";
                   }};
  const Node shown = section.box("charts");
  std::optional<Node> folded;
  for (const auto& [bytes, curves] : by_size) {
    const bool is_shown = changed.contains(bytes) || changed.empty();
    if (!is_shown && !folded) {
      const Node details = section.add("details");
      details.add("summary", "The other sizes");
      folded = details.box("charts");
    }
    add_chart(folded && !is_shown ? *folded : shown, "Time of " + name_of_size(bytes), steps,
              seconds_axis(), curves);
  }
}

}  // namespace

void add_histories(Page& page, const std::vector<History>& histories) {
  for (const History& history : histories)
    add_history(page.section(history.imported ? "Imported history" : "History"), history);
}

}  // namespace lockstep::html
