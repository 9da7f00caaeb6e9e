#pragma once

#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "harness/results/revision.hpp"

namespace lockstep {

using Labels = std::map<std::string, std::string>;

/// Adds a label written as "branch=main". Throws UsageError if the name is invalid or is one that
/// Lockstep sets itself.
void add_label(Labels& labels, const std::string& assignment);
/// Returns the CI runner's name if there is one, and otherwise the host's.
std::string default_runner();

struct MetricSample {
  std::string name;  ///< One of the names in `metric_catalogue`.
  Labels labels;
  double value;
};

/// The samples of one run for one target. A later run with the same labels replaces all of them.
struct MetricGroup {
  Labels labels{};
  std::time_t time = 0;
  std::vector<MetricSample> samples{};
};

/// Returns every metric's name, with its help text. All the metrics are gauges.
const std::map<std::string, std::string>& metric_catalogue();

/// Makes metrics from a results file. They never come from live state, so a later `export` sends
/// just what the run itself would have sent. `labels` and `revision` override those in the file.
std::vector<MetricGroup> metrics_of(const JsonField& document, const Labels& labels = {},
                                    const Revision& revision = {});

/// Keeps only the newest group for each set of labels.
std::vector<MetricGroup> newest_groups(std::vector<MetricGroup> groups);

}  // namespace lockstep
