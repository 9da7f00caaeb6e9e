#pragma once

#include "harness/metrics/metrics.hpp"

namespace lockstep {

/// Talks through libcurl, since prometheus-cpp's own client has no timeout and escapes no label.
///
/// Credentials come from LOCKSTEP_PUSH_USER and LOCKSTEP_PUSH_PASSWORD, or LOCKSTEP_PUSH_TOKEN.
/// LOCKSTEP_PUSH_CA names a file of certificates to trust.
class Pushgateway {
 public:
  /// Throws UsageError unless it is an HTTP or HTTPS address.
  explicit Pushgateway(const std::string& url);

  /// With no credentials in it.
  const std::string& name() const { return name_; }

  /// Each group replaces the one with the same labels, and touches no other. Tries each up to three
  /// times, for `timeout` seconds each. Throws EnvironmentError.
  void push(const std::vector<MetricGroup>& groups, double timeout) const;

 private:
  std::string base_;
  std::string name_;
};

}  // namespace lockstep
