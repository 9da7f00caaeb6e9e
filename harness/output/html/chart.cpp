#include "harness/output/html/chart.hpp"

#include <cmath>

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep::html {
namespace {

constexpr std::size_t colour_count = 6;
constexpr std::size_t max_dots = 80;
constexpr std::size_t max_points = 2000;
constexpr double plot_left = 62;
constexpr double plot_right = figure_width - 30;
constexpr double plot_top = 10;
constexpr double plot_bottom = 250;

std::string coordinate(double value) { return fmt::format("{:.1f}", value); }
std::string colour_of(std::size_t index) { return fmt::format("c{}", index % colour_count); }

bool is_linear(Axis::Scale scale) {
  return scale == Axis::Scale::linear || scale == Axis::Scale::steps;
}

bool can_show(const Axis& axis, double value) {
  return std::abs(value) < 1e100 && (is_linear(axis.scale) || value > 1e-100);
}

/// Maps an axis's values to the pixels between `from` and `to`, and chooses its ticks.
class AxisLayout {
 public:
  AxisLayout(const Axis& axis, const std::vector<double>& values, double from, double to)
      : scale_(axis.scale), from_(from), to_(to) {
    min_ = to_scale(*std::min_element(values.begin(), values.end()));
    max_ = to_scale(*std::max_element(values.begin(), values.end()));
    const double margin = std::max((max_ - min_) * 0.04, std::max(std::abs(max_), 1.0) * 1e-9);
    const double extra = max_ > min_ ? margin : std::max(std::abs(max_) / 10, 0.5);
    min_ -= extra;
    max_ += extra;
  }

  double operator()(double value) const {
    return from_ + (to_scale(value) - min_) / (max_ - min_) * (to_ - from_);
  }

  std::vector<double> ticks() const {
    const double span = max_ - min_;
    if (scale_ == Axis::Scale::linear) return round_steps(min_, max_);
    if (scale_ == Axis::Scale::decades && span < 0.7)
      return round_steps(std::pow(10, min_), std::pow(10, max_));
    std::vector<double> found;
    if (scale_ == Axis::Scale::steps) {
      const int stride = static_cast<int>(span / 5) + 1;
      for (int step = static_cast<int>(std::ceil(min_)); step <= max_; step += stride)
        found.push_back(step);
      return found;
    }
    const bool sizes = scale_ == Axis::Scale::sizes;
    const int step = static_cast<int>(std::ceil(span / 6));
    const bool between = !sizes && span < 2.5;
    for (int power = static_cast<int>(std::floor(min_ / step)) * step; power <= max_;
         power += step) {
      for (const double times : between ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0}) {
        const double value = times * std::pow(sizes ? 2 : 10, power);
        if (to_scale(value) >= min_ && to_scale(value) <= max_) found.push_back(value);
      }
    }
    return found;
  }

 private:
  double to_scale(double value) const {
    return is_linear(scale_)              ? value
           : scale_ == Axis::Scale::sizes ? std::log2(value)
                                          : std::log10(value);
  }

  /// Returns evenly spaced ticks, whose step is 1, 2 or 5 times a power of ten.
  static std::vector<double> round_steps(double least, double most) {
    double step = std::pow(10, std::floor(std::log10((most - least) / 2.5)));
    step *= (most - least) / step > 14 ? 5 : (most - least) / step > 7 ? 2 : 1;
    std::vector<double> found;
    for (int i = 0; i < 10 && (std::ceil(least / step) + i) * step <= most; ++i)
      found.push_back((std::ceil(least / step) + i) * step);
    return found;
  }

  Axis::Scale scale_;
  double from_;
  double to_;
  double min_;
  double max_;
};

void add_line(const Node& svg, double x1, double y1, double x2, double y2) {
  svg.add("line", "",
          {{"class", "grid"},
           {"x1", coordinate(x1)},
           {"y1", coordinate(y1)},
           {"x2", coordinate(x2)},
           {"y2", coordinate(y2)}});
}

/// Thins a long curve by keeping every nth point, and every point that is marked.
void thin_out(std::vector<Curve::Point>& points) {
  const std::size_t every = points.size() / max_points + 1;
  std::size_t index = 0;
  std::erase_if(points,
                [&](const Curve::Point& point) { return index++ % every != 0 && !point.marked; });
}

}  // namespace

Axis sizes_axis() {
  return {Axis::Scale::sizes, [](double bytes) {
            return byte_size(static_cast<std::uint64_t>(std::min(bytes, 1e19)));
          }};
}

Axis seconds_axis() {
  return {Axis::Scale::decades, [](double seconds) {
            return seconds < 0.9995e-3 ? fmt::format("{:.3g} \u00b5s", seconds * 1e6)
                   : seconds < 0.9995  ? fmt::format("{:.3g} ms", seconds * 1e3)
                                       : fmt::format("{:.3g} s", seconds);
          }};
}

Axis plain_axis(Axis::Scale scale) {
  return {scale, [](double value) { return fmt::format("{:.6g}", value + 0.0); }};
}

Node add_figure(const Node& parent, const std::string& title, double height,
                const std::vector<Curve>& legend) {
  const Node figure = parent.add("figure");
  figure.add("figcaption", title);
  const Node svg = figure.add("svg", "",
                              {{"viewBox", fmt::format("0 0 {} {:.0f}", figure_width, height)},
                               {"role", "img"},
                               {"aria-label", title}});
  const Node keys = figure.box("legend");
  for (const Curve& curve : legend) {
    keys.add("span", (curve.dashed ? "\u254d\u254d " : "\u2501\u2501 ") + curve.name,
             {{"class", colour_of(curve.colour)}});
  }
  return svg;
}

void add_label(const Node& svg, double x, double y, const char* anchor, const std::string& text) {
  svg.add("text", text, {{"x", coordinate(x)}, {"y", coordinate(y)}, {"text-anchor", anchor}});
}

Node add_bar(const Node& svg, double x, double y, double width, double height, std::size_t colour,
             double opacity) {
  return svg.add("rect", "",
                 {{"class", "solid " + colour_of(colour)},
                  {"x", coordinate(x)},
                  {"y", coordinate(y)},
                  {"width", coordinate(std::max(width, 0.6))},
                  {"height", coordinate(height)},
                  {"opacity", fmt::format("{:.2f}", opacity)}});
}

void add_chart(const Node& parent, const std::string& title, const Axis& x, const Axis& y,
               std::vector<Curve> curves) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (Curve& curve : curves) {
    std::erase_if(curve.points, [&](const Curve::Point& p) {
      return !can_show(x, p.x) || !can_show(y, p.y) || !can_show(y, p.low) || !can_show(y, p.high);
    });
    std::stable_sort(curve.points.begin(), curve.points.end(),
                     [](const auto& a, const auto& b) { return a.x < b.x; });
    thin_out(curve.points);
    for (const Curve::Point& point : curve.points) {
      xs.push_back(point.x);
      ys.insert(ys.end(), {point.y, point.low, point.high});
    }
  }
  std::erase_if(curves, [](const Curve& curve) { return curve.points.empty(); });
  if (curves.empty()) return;

  const Node svg = add_figure(parent, title, plot_bottom + 24, curves);
  const AxisLayout to_x(x, xs, plot_left, plot_right);
  const AxisLayout to_y(y, ys, plot_bottom, plot_top);
  for (const double tick : to_x.ticks()) {
    add_line(svg, to_x(tick), plot_top, to_x(tick), plot_bottom);
    add_label(svg, to_x(tick), plot_bottom + 17, "middle", x.label(tick));
  }
  for (const double tick : to_y.ticks()) {
    add_line(svg, plot_left, to_y(tick), plot_right, to_y(tick));
    add_label(svg, plot_left - 5, to_y(tick) + 4, "end", y.label(tick));
  }
  for (const Curve& curve : curves) {
    const Node group = svg.add("g", "", {{"class", colour_of(curve.colour)}});
    const auto at = [&](double px, double py) {
      return coordinate(to_x(px)) + "," + coordinate(to_y(py)) + " ";
    };
    std::string line;
    std::string band;
    for (const Curve::Point& point : curve.points) {
      line += at(point.x, point.y);
      band += at(point.x, point.high);
    }
    for (auto point = curve.points.rbegin(); point != curve.points.rend(); ++point)
      band += at(point->x, point->low);
    group.add("polygon", "", {{"class", "band"}, {"points", band}});
    group.add("polyline", "",
              {{"class", curve.dashed ? "curve dashed" : "curve"}, {"points", line}});
    for (const Curve::Point& point : curve.points) {
      const auto dot = [&](const char* style, const char* radius) {
        group
            .add("circle", "",
                 {{"class", style},
                  {"cx", coordinate(to_x(point.x))},
                  {"cy", coordinate(to_y(point.y))},
                  {"r", radius}})
            .add("title",
                 fmt::format("{}: {} at {}", curve.name, y.label(point.y), x.label(point.x)));
      };
      if (curve.points.size() <= max_dots) dot("solid", "2.5");
      if (point.marked) dot("ring", "7");
    }
  }
}

}  // namespace lockstep::html
