#pragma once

#include <functional>

#include "harness/metrics/metrics.hpp"

namespace lockstep {

/// Prometheus's text format, with no timestamps. No two groups may have the same labels.
std::string format_text(const std::vector<MetricGroup>& groups);

/// With each group's time, for `promtool tsdb create-blocks-from openmetrics`.
std::string format_openmetrics(const std::vector<MetricGroup>& groups);

/// Serves /metrics at "PORT", on loopback, or at "HOST:PORT", until an interrupt throws. Calls
/// `on_ready` with the URL, and `groups` for each scrape.
[[noreturn]] void serve_metrics(const std::string& address,
                                std::function<std::vector<MetricGroup>()> groups,
                                const std::function<void(const std::string&)>& on_ready);

}  // namespace lockstep
