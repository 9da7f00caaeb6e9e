#pragma once

#include <pugixml.hpp>

#include "harness/output/text/console.hpp"

namespace lockstep::html {

using Attributes = std::vector<std::pair<const char*, std::string>>;

/// An HTML element. All text enters the page through this class, which escapes it, so a name from a
/// results file cannot become markup.
class Node {
 public:
  explicit Node(pugi::xml_node node) : node_(node) {}

  Node add(const char* name, const std::string& text = "", const Attributes& attributes = {}) const;
  /// Adds a <div> with this CSS class.
  Node box(const char* style) const { return add("div", "", {{"class", style}}); }
  /// Adds a table whose first row is its heading. A cell that holds a verdict is coloured.
  void table(const Table& rows) const;

 private:
  pugi::xml_node node_;
};

/// Returns the CSS class that colours a cell, if the cell is a verdict.
const char* verdict_class(const std::string& cell);

/// A self-contained HTML page, which has no scripts and loads no other files.
class Page {
 public:
  explicit Page(const std::string& title);

  /// Returns the section with this heading, and creates it on first use.
  Node section(const std::string& heading);
  /// The paragraph under the title.
  Node lead() const { return lead_; }
  std::string text() const;

 private:
  pugi::xml_document document_;
  Node main_{document_};
  Node lead_{document_};
  Node contents_{document_};
  std::vector<std::pair<std::string, Node>> sections_;
};

}  // namespace lockstep::html
