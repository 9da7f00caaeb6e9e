#pragma once

#include "harness/metrics/metrics.hpp"

namespace lockstep {

/// A client for a Prometheus Pushgateway. It uses libcurl, because prometheus-cpp's own client has
/// no timeout and does not escape labels.
///
/// Credentials come from LOCKSTEP_PUSH_USER and LOCKSTEP_PUSH_PASSWORD, or LOCKSTEP_PUSH_TOKEN.
/// LOCKSTEP_PUSH_CA names a file of certificates to trust.
class Pushgateway {
 public:
  /// Throws UsageError unless `url` is an HTTP or HTTPS address.
  explicit Pushgateway(const std::string& url);

  /// Returns the address without its credentials, for use in messages.
  const std::string& name() const { return name_; }

  /// Pushes each group, which replaces the stored group with the same labels and no other. A group
  /// is tried up to three times, for `timeout` seconds each. Throws EnvironmentError if that fails.
  void push(const std::vector<MetricGroup>& groups, double timeout) const;

 private:
  std::string base_;
  std::string name_;
};

}  // namespace lockstep
