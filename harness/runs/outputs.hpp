#pragma once

#include <functional>

#include "harness/metrics/pushgateway.hpp"
#include "harness/results/results_file.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// Where results go. An empty path is not written.
struct Outputs {
  std::string json{};
  std::string junit{};
  bool strict = false;
  std::string textfile{};
  std::optional<Pushgateway> gateway{};
  double push_timeout = 5;
  Labels labels{};

  bool takes_stdout() const { return json == "-" || junit == "-" || textfile == "-"; }
  /// Fails before any work is done, if a file could not be written afterwards.
  void require_writable() const;

  Json document_of(const std::string& kind, const std::vector<TargetResult>& results,
                   std::uint64_t seed, const LaunchOptions& launch) const;

  /// Writes the results, then their metrics, and only then pushes. Returns `code`, as `deliver`
  /// leaves it.
  int publish(Json document, int code) const;
  /// With JUnit, and the results' own exit code.
  int publish(const std::string& kind, const std::vector<TargetResult>& results, std::uint64_t seed,
              const LaunchOptions& launch) const;
};

/// Runs `write`. If that fails it says so, and turns success into "could not run". That is all,
/// so that a full disk neither hides a violation nor stops the other outputs.
void deliver(int& code, const std::function<void()>& write);

/// Takes flags with their paths. Throws UsageError unless each can be written, as a file of its
/// own.
void require_outputs(const std::vector<std::pair<const char*, std::string>>& outputs);

/// Throws UsageError if one of the files to write is one that is read.
void refuse_to_overwrite(const std::vector<std::string>& read,
                         const std::vector<std::string>& written);

}  // namespace lockstep
