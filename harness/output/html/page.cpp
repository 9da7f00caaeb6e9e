#include "harness/output/html/page.hpp"

#include <sstream>

#include "collectives/support/text.hpp"

namespace lockstep::html {
namespace {

// The style sheet must not contain <, > or &. The XML writer would escape them, and a browser does
// not undo that inside <style>.
constexpr const char* style = R"(
:root { color-scheme: light dark; --paper: #fff; --card: #f6f8fa; --ink: #1f2328; --soft: #59636e;
  --line: #d1d9e0; --pass: #1a7f37; --fail: #cf222e; --warn: #9a6700;
  --c0: #0072b2; --c1: #d55e00; --c2: #009e73; --c3: #a4508b; --c4: #8a7500; --c5: #59636e }
@media (prefers-color-scheme: dark) { :root { --paper: #0d1117; --card: #151b23; --ink: #e6edf3;
  --soft: #9da7b3; --line: #3d444d; --pass: #3fb950; --fail: #ff7b72; --warn: #d29922;
  --c0: #56b4e9; --c1: #f0883e; --c2: #3fd0a4; --c3: #e59ad0; --c4: #e3d44b; --c5: #9da7b3 } }
body { margin: 0; background: var(--paper); color: var(--ink); font: 15px/1.45 system-ui, sans-serif;
  overflow-wrap: anywhere }
main { max-width: 1040px; margin: auto; padding: 8px 16px 48px }
h1 { font-size: 26px; margin-bottom: 4px }
h2 { font-size: 20px; margin-top: 32px; border-bottom: 1px solid var(--line) }
h3 { font-size: 16px; margin: 20px 0 4px }
nav { display: flex; flex-wrap: wrap; gap: 0 16px }
a { color: var(--c0) }
p { margin: 4px 0; color: var(--soft) }
.lead { font-size: 17px; font-weight: 600; margin-bottom: 10px }
pre { background: var(--card); border-left: 4px solid; padding: 10px 12px; font-size: 13px;
  white-space: pre-wrap }
pre code { color: var(--ink) }
summary { cursor: pointer; color: var(--soft) }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: 4px 14px 4px 0; text-align: left; border-bottom: 1px solid var(--line) }
th { color: var(--soft) }
.pass { color: var(--pass) } .fail { color: var(--fail) } .warn { color: var(--warn) }
td.pass, td.fail, td.warn { font-weight: 600 }
.charts { display: grid; gap: 8px 24px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 400px), 1fr)) }
figure { margin: 8px 0 } figcaption { font-weight: 600 }
svg { width: 100%; height: auto; display: block }
svg text { fill: var(--soft); font-size: 13px }
.grid { stroke: var(--line) }
.curve { fill: none; stroke: currentColor; stroke-width: 2 }
.dashed { stroke-dasharray: 5 4 }
.band { fill: currentColor; opacity: .18 }
.solid { fill: currentColor }
.ring { fill: none; stroke: var(--fail); stroke-width: 2.5 }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 13px }
.c0 { color: var(--c0) } .c1 { color: var(--c1) } .c2 { color: var(--c2) }
.c3 { color: var(--c3) } .c4 { color: var(--c4) } .c5 { color: var(--c5) }
)";

}  // namespace

const char* verdict_class(const std::string& cell) {
  if (cell == "pass" || cell == "faster") return "pass";
  if (cell == "fail" || cell == "slower") return "fail";
  return cell == "skipped" || cell == "unchecked" || cell == "inconclusive" ? "warn" : "";
}

Node Node::add(const char* name, const std::string& text, const Attributes& attributes) const {
  pugi::xml_node parent = node_;
  pugi::xml_node child = parent.append_child(name);
  for (const auto& [key, value] : attributes) {
    if (!value.empty()) child.append_attribute(key) = printable(value).c_str();
  }
  if (!text.empty()) child.append_child(pugi::node_pcdata).set_value(printable(text).c_str());
  return Node(child);
}

void Node::table(const Table& rows) const {
  const Node table = box("scroll").add("table");
  for (const auto& row : rows) {
    const Node line = table.add("tr");
    for (const std::string& cell : row)
      line.add(&row == rows.data() ? "th" : "td", cell, {{"class", verdict_class(cell)}});
  }
}

Page::Page(const std::string& title) {
  const Node root = Node(document_).add("html", "", {{"lang", "en"}});
  const Node head = root.add("head");
  head.add("title", title);
  head.add("style", style);
  main_ = root.add("body").add("main");
  main_.add("h1", title);
  lead_ = main_.add("p", "", {{"class", "lead"}});
  contents_ = main_.add("nav");
}

Node Page::section(const std::string& heading) {
  for (const auto& [known, node] : sections_) {
    if (known == heading) return node;
  }
  const std::string id = "section-" + std::to_string(sections_.size());
  contents_.add("a", heading, {{"href", "#" + id}});
  const Node node = sections_.emplace_back(heading, main_.add("section", "", {{"id", id}})).second;
  node.add("h2", heading);
  return node;
}

std::string Page::text() const {
  std::ostringstream out;
  document_.save(
      out, "", pugi::format_raw | pugi::format_no_declaration | pugi::format_no_empty_element_tags);
  // <meta> has no end tag in HTML, but the XML writer would add one. So these are inserted as text.
  constexpr const char* settings =
      R"(<meta charset="utf-8"/><meta name="viewport" content="width=device-width"/>)"
      R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"/>)";
  std::string text = "<!DOCTYPE html>\n" + std::move(out).str() + "\n";
  return text.insert(text.find("<title>"), settings);
}

}  // namespace lockstep::html
