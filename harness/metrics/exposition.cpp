#include "harness/metrics/exposition.hpp"

#include <mutex>
#include <thread>

#include <fmt/core.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include "harness/supervisor/interrupt.hpp"

namespace lockstep {
namespace {

Labels all_labels(const MetricGroup& group, const MetricSample& sample) {
  Labels labels = sample.labels;
  labels.insert(group.labels.begin(), group.labels.end());
  return labels;
}

std::vector<prometheus::MetricFamily> families_of(const std::vector<MetricGroup>& groups) {
  prometheus::Registry registry;
  for (const MetricGroup& group : groups) {
    for (const MetricSample& sample : group.samples) {
      prometheus::BuildGauge()
          .Name(sample.name)
          .Help(metric_catalogue().at(sample.name))
          .Register(registry)
          .Add(all_labels(group, sample))
          .Set(sample.value);
    }
  }
  return registry.Collect();
}

/// Reads the metrics afresh for each scrape. The server may scrape from several threads at once.
class ScrapeSource final : public prometheus::Collectable {
 public:
  explicit ScrapeSource(std::function<std::vector<MetricGroup>()> groups)
      : groups_(std::move(groups)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    const std::scoped_lock lock(mutex_);
    return families_of(groups_());
  }

 private:
  std::function<std::vector<MetricGroup>()> groups_;
  mutable std::mutex mutex_;
};

/// Formats labels as name="value" pairs, with OpenMetrics' escapes.
std::string series_text(const Labels& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += (text.empty() ? "" : ",") + name + "=\"";
    for (const char letter : value) {
      if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
      text += letter == '\n' ? 'n' : letter;
    }
    text += '"';
  }
  return text;
}

}  // namespace

std::string format_text(const std::vector<MetricGroup>& groups) {
  return prometheus::TextSerializer().Serialize(families_of(groups));
}

// This is written by hand because prometheus-cpp has no OpenMetrics writer, and its registry holds
// only one value for each series.
std::string format_openmetrics(const std::vector<MetricGroup>& groups) {
  std::map<std::string, std::map<std::string, std::map<std::time_t, double>>> families;
  for (const MetricGroup& group : groups) {
    for (const MetricSample& sample : group.samples) {
      Labels labels = all_labels(group, sample);
      labels.try_emplace("job", "lockstep");  // A push gets the same default job.
      families[sample.name][series_text(labels)][group.time] = sample.value;
    }
  }
  std::string text;
  for (const auto& [name, series] : families) {
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name, metric_catalogue().at(name));
    for (const auto& [labels, points] : series) {
      for (const auto& [time, value] : points)
        text += fmt::format("{}{{{}}} {} {}\n", name, labels, value, time);
    }
  }
  return text + "# EOF\n";
}

void serve_metrics(const std::string& address, std::function<std::vector<MetricGroup>()> groups,
                   const std::function<void(const std::string&)>& on_ready) {
  const std::size_t colon = address.rfind(':');
  const std::string host =
      colon == std::string::npos || colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  const std::string port = address.substr(colon + 1);
  // A comma is refused because the server would take what follows it for a second address.
  if (port.empty() || port.size() > 5 ||
      port.find_first_not_of("0123456789") != std::string::npos || std::stoi(port) > 65'535 ||
      host.find_first_of(", ") != std::string::npos) {
    throw UsageError(fmt::format("--serve: expected PORT or HOST:PORT, not '{}'", address));
  }
  const auto source = std::make_shared<ScrapeSource>(std::move(groups));
  std::optional<prometheus::Exposer> exposer;
  try {
    exposer.emplace(host + ":" + port);
  } catch (const std::exception&) {
    throw EnvironmentError(fmt::format(
        "cannot listen on {}:{}: the port is taken, or the address is not this machine's", host,
        port));
  }
  exposer->RegisterCollectable(source);
  on_ready(fmt::format("http://{}:{}/metrics", host, exposer->GetListeningPorts().at(0)));
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(50))) throw_if_interrupted();
}

}  // namespace lockstep
