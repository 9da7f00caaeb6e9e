#pragma once

#include <pugixml.hpp>

#include "harness/output/text/console.hpp"

namespace lockstep::html {

using Attributes = std::vector<std::pair<const char*, std::string>>;

/// An element. All text goes in through these, and so stays text.
class Node {
 public:
  explicit Node(pugi::xml_node node) : node_(node) {}

  Node add(const char* name, const std::string& text = "", const Attributes& attributes = {}) const;
  Node box(const char* style) const { return add("div", "", {{"class", style}}); }
  /// With the first row as its head. A cell that is a verdict is coloured.
  void table(const Table& rows) const;

 private:
  pugi::xml_node node_;
};

/// One file with no script, that loads nothing.
class Page {
 public:
  explicit Page(const std::string& title);

  /// Made when it is first asked for.
  Node section(const std::string& heading);
  std::string text() const;

 private:
  pugi::xml_document document_;
  Node main_{document_};
  Node contents_{document_};
  std::vector<std::pair<std::string, Node>> sections_;
};

}  // namespace lockstep::html
