#pragma once

#include <functional>

#include "harness/metrics/pushgateway.hpp"
#include "harness/results/revision.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// Where a command's results go. An output whose path is empty is not written.
struct Outputs {
  std::string json{};
  std::string junit{};
  bool strict = false;
  std::string textfile{};
  std::optional<Pushgateway> gateway{};
  double push_timeout = 5;
  Labels labels{};
  Revision revision{};  ///< As the command line gives it.

  bool takes_stdout() const { return json == "-" || junit == "-" || textfile == "-"; }
  /// Throws if one of the files could not be written. Commands call this before they do any work.
  void require_writable() const;

  Json document_of(const std::string& kind, const std::vector<TargetResult>& results,
                   std::uint64_t seed, const LaunchOptions& launch) const;

  /// Writes the results, then their metrics, and only then pushes. Returns `code`, or "could not
  /// run" if it was success and an output failed.
  int publish(Json document, int code) const;
  /// Does the same for the results of targets, and also writes JUnit. The exit code comes from the
  /// results.
  int publish(const std::string& kind, const std::vector<TargetResult>& results, std::uint64_t seed,
              const LaunchOptions& launch) const;
};

/// Runs `write`. If that throws, it prints the error and turns a `code` of success into "could not
/// run". It does not rethrow, so that a full disk neither hides a violation nor stops the other
/// outputs.
void try_output(int& code, const std::function<void()>& write);

/// Takes output flags with their paths. Throws UsageError unless every path can be written and no
/// two are the same.
void require_outputs(const std::vector<std::pair<const char*, std::string>>& outputs);

/// Throws UsageError if a file to be written is also a file to be read.
void refuse_to_overwrite(const std::vector<std::string>& read,
                         const std::vector<std::string>& written);

}  // namespace lockstep
