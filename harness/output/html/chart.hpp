#pragma once

#include <functional>

#include "harness/output/html/page.hpp"

namespace lockstep::html {

struct Axis {
  /// `decades` and `sizes` are logarithmic, with ticks at powers of ten and of two. `steps` is
  /// linear, with ticks only at whole numbers.
  enum class Scale { linear, decades, sizes, steps };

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
    double low = y;  ///< `low` and `high` bound the shaded band around the curve.
    double high = y;
    bool marked = false;  ///< Whether a ring is drawn around the point.
  };

  std::string name;
  std::size_t colour = 0;
  bool dashed = false;
  std::vector<Point> points{};
};

/// Adds a line chart. It leaves out points that an axis cannot show, such as 0 on a logarithmic
/// one.
void add_chart(const Node& parent, const std::string& title, const Axis& x, const Axis& y,
               std::vector<Curve> curves);

// The rest of this file is for drawings other than line charts.
constexpr double figure_width = 480;
/// Adds a figure with a caption and a legend, and returns the empty <svg> element inside it.
Node add_figure(const Node& parent, const std::string& title, double height,
                const std::vector<Curve>& legend = {});
void add_label(const Node& svg, double x, double y, const char* anchor, const std::string& text);
Node add_bar(const Node& svg, double x, double y, double width, double height, std::size_t colour,
             double opacity = 1);

}  // namespace lockstep::html
