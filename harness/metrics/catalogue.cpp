// The names of metrics and labels. Users' queries depend on them, so they must not change.

#include <cstdlib>

#include <fmt/core.h>
#include <prometheus/check_names.h>

#include "collectives/support/environment.hpp"
#include "collectives/support/host_name.hpp"
#include "harness/metrics/metrics.hpp"

namespace lockstep {

const std::map<std::string, std::string>& metric_catalogue() {
  static const std::map<std::string, std::string> all{
      {"lockstep_run_timestamp_seconds", "When the run ended, in Unix time."},
      {"lockstep_run_info", "Always 1. Its labels name the commit and the branch that ran."},
      {"lockstep_run_duration_seconds", "How long the target took."},
      {"lockstep_verdict", "1 for the verdict that the target got, and 0 for the others."},
      {"lockstep_cases", "Cases that ran or were proved."},
      {"lockstep_skipped_cases", "Cases that were skipped."},
      {"lockstep_property_cases",
       "Cases in which the property held, failed or could not be judged."},
      {"lockstep_findings", "Findings that are not accepted as known."},
      {"lockstep_traffic_sent_bytes", "What the busiest rank sent in one all-reduce of 1 MiB."},
      {"lockstep_traffic_ring_ratio", "What the busiest rank sent, over what a ring sends."},
      {"lockstep_collective_latency_seconds",
       "Time of one call. lockstep_collective_time_info says whose."},
      {"lockstep_collective_time_info",
       "Always 1. Its label over_ranks says whether the times are the slowest rank's, or a mean "
       "over the ranks as in most logs."},
      {"lockstep_collective_latency_p99_seconds", "The 99th percentile of single calls."},
      {"lockstep_collective_algorithm_bandwidth_bytes_per_second", "Size over time."},
      {"lockstep_collective_bus_bandwidth_bytes_per_second",
       "Bus bandwidth, as nccl-tests defines it."},
      {"lockstep_collective_speedup_ratio",
       "How many times as fast as another target, side by side."},
      {"lockstep_collective_efficiency_ratio", "Bus bandwidth over link bandwidth."},
      {"lockstep_collective_sent_bytes",
       "What the busiest rank sent in one call, where that can be counted."},
      {"lockstep_link_bandwidth_bytes_per_second", "The limit that efficiency is taken against."},
      {"lockstep_fitted_latency_seconds", "The intercept of time against size."},
      {"lockstep_fitted_bandwidth_bytes_per_second", "The inverse slope of time against size."},
      {"lockstep_oversubscribed", "1 if there were more ranks than cores or GPUs."},
      {"lockstep_lossy_error_bound_ratio", "The worst error of a compressed sum, over its bound."},
      {"lockstep_lossy_signal_to_noise_decibels", "The exact sum's power over that of the error."},
      {"lockstep_lossy_bias_ratio", "The mean error over its RMS."},
      {"lockstep_lossy_bias_toward_zero_ratio", "The mean error toward zero, over its RMS."},
      {"lockstep_lossy_sent_ring_ratio", "What the busiest rank sent, over an uncompressed ring."},
      {"lockstep_training_step_seconds", "Median time of one step, on the slowest rank."},
      {"lockstep_training_scaling_efficiency_ratio",
       "Weak or strong scaling efficiency, against one rank."},
      {"lockstep_training_overlap_hidden_ratio", "The share of communication that overlap hides."},
      {"lockstep_training_straggler_ratio",
       "The working time of the slowest rank, over the mean of all."},
      {"lockstep_training_slowest_rank", "The rank with the longest working time."},
      {"lockstep_training_sent_bytes", "What the busiest rank sent in one step."},
      {"lockstep_training_loss", "The loss of the last step."},
      {"lockstep_training_exact_loss", "The same in a run whose gradients are not compressed."},
      {"lockstep_training_gradient_error",
       "The largest difference from the gradient of one process."},
      {"lockstep_training_gradient_error_ratio",
       "A script's largest distance from the gradient of one process, over that gradient's "
       "length."},
      {"lockstep_training_reduced_parameters_ratio",
       "The elements of gradients that a script reduces in a step, over its parameters."},
      {"lockstep_training_parameter_error",
       "The largest difference from the weights of one process."},
      {"lockstep_training_replica_difference", "The largest difference between two replicas."}};
  return all;
}

void add_label(Labels& labels, const std::string& assignment) {
  constexpr std::size_t max_labels = 16;
  constexpr std::size_t max_bytes = 200;
  static const std::vector<std::string> reserved{
      "accumulate", "bucket_bytes", "bytes",    "collective", "dtype",    "kind",
      "le",         "op",           "outcome",  "placement",  "property", "quantile",
      "ranks",      "severity",     "strategy", "study",      "target",   "verdict"};
  const std::size_t equals = assignment.find('=');
  if (equals == std::string::npos)
    throw UsageError(fmt::format("expected KEY=VALUE, such as branch=main, not '{}'", assignment));
  const std::string name = assignment.substr(0, equals);
  const std::string value = assignment.substr(equals + 1);
  if (!prometheus::CheckLabelName(name)) {
    throw UsageError(
        fmt::format("'{}' is not a valid label name: use letters, digits and _, with no digit or "
                    "__ at the start",
                    name));
  }
  if (contains(reserved, name))
    throw UsageError(fmt::format("the label '{}' is Lockstep's own; choose another name", name));
  if (value.empty() && (name == "job" || name == "runner"))
    throw UsageError(fmt::format("the label '{}' needs a value", name));
  if (printable(value) != value || std::max(name.size(), value.size()) > max_bytes) {
    throw UsageError(fmt::format("the label '{:.40}' must be printable UTF-8 of up to {} bytes",
                                 name, max_bytes));
  }
  labels[name] = value;
  if (labels.size() > max_labels) throw UsageError(fmt::format("give up to {} labels", max_labels));
}

std::string default_runner() {
  if (const char* name = nonempty_variable("RUNNER_NAME"))
    return printable(std::string_view(name).substr(0, 200));
  return host_name().empty() ? "unknown" : printable(host_name());
}

}  // namespace lockstep
