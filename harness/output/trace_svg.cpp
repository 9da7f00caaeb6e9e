#include "harness/output/trace_svg.hpp"

#include <map>
#include <sstream>

#include <fmt/core.h>
#include <pugixml.hpp>

namespace lockstep {
namespace {

constexpr int left_margin = 130;
constexpr int top_margin = 76;
constexpr int rank_width = 150;
constexpr int round_height = 72;
constexpr int letter_width = 9;

constexpr const char* trace_style = R"(
    svg { --paper: #fff; --ink: #1f2328; --faint: #d0d7de; --onward: #0969da; --back: #bc4c00 }
    @media (prefers-color-scheme: dark) {
      svg { --paper: #0d1117; --ink: #e6edf3; --faint: #3d444d; --onward: #58a6ff; --back: #f0883e }
    }
    rect { fill: var(--paper) }
    text { font: 13px sans-serif; fill: var(--ink) }
    .title { font-size: 15px; font-weight: bold }
    .grid { stroke: var(--faint) }
    .onward { color: var(--onward) }
    .back { color: var(--back) }
    g line { stroke: currentColor; stroke-width: 1.5 }
    g text { font-size: 11px; fill: currentColor; stroke: var(--paper); stroke-width: 3;
             paint-order: stroke }
    marker path { fill: currentColor }
  )";

using SvgAttributes = std::initializer_list<std::pair<const char*, std::string>>;

pugi::xml_node add_element(pugi::xml_node parent, const char* name, SvgAttributes attributes,
                           const std::string& text = "") {
  pugi::xml_node node = parent.append_child(name);
  for (const auto& [key, value] : attributes) node.append_attribute(key) = value.c_str();
  if (!text.empty()) node.text() = printable(text).c_str();
  return node;
}

pugi::xml_node add_line(pugi::xml_node parent, int x1, int y1, int x2, int y2) {
  using std::to_string;
  return add_element(
      parent, "line",
      {{"x1", to_string(x1)}, {"y1", to_string(y1)}, {"x2", to_string(x2)}, {"y2", to_string(y2)}});
}

pugi::xml_node add_text(pugi::xml_node parent, int x, int y, const char* anchor,
                        const std::string& text) {
  return add_element(parent, "text",
                     {{"x", std::to_string(x)}, {"y", std::to_string(y)}, {"text-anchor", anchor}},
                     text);
}

int x_of(int rank) { return left_margin + rank * rank_width; }
int y_of(std::size_t round) { return top_margin + static_cast<int>(round) * round_height; }

void add_arrows(pugi::xml_node svg, const std::vector<Trace::Message>& messages) {
  std::map<std::pair<std::size_t, int>, int> leaving;
  for (const Trace::Message& message : messages) ++leaving[{message.round, message.from}];
  for (const Trace::Message& message : messages) {
    const bool onward = message.to >= message.from;
    const std::string direction = onward ? "onward" : "back";
    const pugi::xml_node group = add_element(svg, "g", {{"class", direction}});
    add_element(group, "title", {},
                fmt::format("rank {} to rank {}: {}, {}, at {}", message.from, message.to,
                            message.what, counted(message.count, "element"), message.source));
    const int x = x_of(message.from);
    const int y = y_of(message.round - 1);
    add_line(group, x, y + 5, x_of(message.to), y_of(message.round) - 5)
        .append_attribute("marker-end") = fmt::format("url(#{})", direction).c_str();
    // Several labels at one place would overlap, so those arrows have only their tooltips.
    if (leaving[{message.round, message.from}] == 1)
      add_text(group, x + (onward ? -6 : 6), y + 16, onward ? "end" : "start", message.what);
  }
}

}  // namespace

std::string format_svg(const std::string& title, const std::vector<Trace::Row>& rows,
                       const std::vector<Trace::Message>& messages) {
  const auto ranks = static_cast<int>(rows[0].ranks.size());
  std::size_t rounds = rows.size() - 1;
  for (const Trace::Message& message : messages) rounds = std::max(rounds, message.round);
  const int width =
      std::max(x_of(ranks - 1) + 110, 32 + letter_width * static_cast<int>(title.size()));
  const int height = y_of(rounds) + 24;

  pugi::xml_document document;
  const pugi::xml_node svg = add_element(document, "svg",
                                         {{"xmlns", "http://www.w3.org/2000/svg"},
                                          {"width", std::to_string(width)},
                                          {"height", std::to_string(height)},
                                          {"viewBox", fmt::format("0 0 {} {}", width, height)}});
  add_element(svg, "title", {}, title);
  add_element(svg, "style", {}, trace_style);
  for (const char* direction : {"onward", "back"}) {
    add_element(add_element(svg, "marker",
                            {{"id", direction},
                             {"class", direction},
                             {"markerWidth", "7"},
                             {"markerHeight", "6"},
                             {"refX", "7"},
                             {"refY", "3"},
                             {"orient", "auto"}}),
                "path", {{"d", "M0,0 L7,3 L0,6 z"}});
  }
  add_element(svg, "rect", {{"width", "100%"}, {"height", "100%"}});
  add_text(svg, 16, 28, "start", title).append_attribute("class") = "title";
  for (int rank = 0; rank < ranks; ++rank) {
    add_text(svg, x_of(rank), top_margin - 12, "middle", fmt::format("rank {}", rank));
    add_line(svg, x_of(rank), y_of(0), x_of(rank), y_of(rounds)).append_attribute("class") = "grid";
  }
  for (std::size_t round = 0; round <= rounds; ++round) {
    add_line(svg, 16, y_of(round), x_of(ranks - 1), y_of(round)).append_attribute("class") = "grid";
    if (round > 0 && round < rows.size())
      add_text(svg, 16, y_of(round) - round_height / 2 + 8, "start", rows[round].phase);
  }
  add_arrows(svg, messages);
  std::ostringstream text;
  document.save(text, "  ");
  return text.str();
}

}  // namespace lockstep
