#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "collectives/support/json_field.hpp"

namespace lockstep {

using Labels = std::map<std::string, std::string>;

/// "branch=main". Throws UsageError for a name that is invalid or Lockstep's own.
void add_label(Labels& labels, const std::string& assignment);
/// The CI runner's name if it has one, or else the host's.
std::string default_runner();

struct MetricSample {
  std::string name;  ///< One of `metric_catalogue`.
  Labels labels;
  double value;
};

/// What one run says about one target. A later run with the same labels replaces it whole.
struct MetricGroup {
  Labels labels{};
  std::time_t time = 0;
  std::vector<MetricSample> samples{};
};

/// Every metric's name, with its help text. All are gauges.
const std::map<std::string, std::string>& metric_catalogue();

/// Of any results file, so that what is sent later is what would have been sent at once. `labels`
/// override the file's own.
std::vector<MetricGroup> metrics_of(const JsonField& document, const Labels& labels = {});

/// For each set of labels, only the newest.
std::vector<MetricGroup> newest_groups(std::vector<MetricGroup> groups);

}  // namespace lockstep
