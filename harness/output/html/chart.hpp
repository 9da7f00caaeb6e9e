#pragma once

#include <functional>

#include "harness/output/html/page.hpp"

namespace lockstep::html {

struct Axis {
  /// Sizes have their ticks at powers of two.
  enum class Scale { linear, decades, sizes };

  Scale scale;
  std::function<std::string(double)> label;
};

Axis sizes_axis();
Axis seconds_axis();
Axis plain_axis(Axis::Scale scale);

struct Curve {
  struct Point {
    double x;
    double y;
    double low = y;
    double high = y;
    bool marked = false;
  };

  std::string name;
  std::size_t colour = 0;
  bool dashed = false;
  std::vector<Point> points{};
};

/// Leaves out the points that an axis cannot show.
void add_chart(const Node& parent, const std::string& title, const Axis& x, const Axis& y,
               std::vector<Curve> curves);

// For drawings of other kinds.
constexpr double figure_width = 480;
/// Returns its svg.
Node add_figure(const Node& parent, const std::string& title, double height,
                const std::vector<Curve>& legend = {});
void add_label(const Node& svg, double x, double y, const char* anchor, const std::string& text);
Node add_bar(const Node& svg, double x, double y, double width, double height, std::size_t colour,
             double opacity = 1);

}  // namespace lockstep::html
