#pragma once

#include <functional>

#include "harness/metrics/metrics.hpp"

namespace lockstep {

/// Writes Prometheus's text format, with no timestamps. No two groups may have the same labels.
std::string format_text(const std::vector<MetricGroup>& groups);

/// Writes OpenMetrics with each group's timestamp, so that history can be loaded with `promtool
/// tsdb create-blocks-from openmetrics`.
std::string format_openmetrics(const std::vector<MetricGroup>& groups);

/// Serves /metrics until an interrupt throws. `address` is "HOST:PORT", or "PORT" for loopback.
/// Calls `on_ready` once with the URL, and `groups` for each scrape.
[[noreturn]] void serve_metrics(const std::string& address,
                                std::function<std::vector<MetricGroup>()> groups,
                                const std::function<void(const std::string&)>& on_ready);

}  // namespace lockstep
