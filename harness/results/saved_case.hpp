#pragma once

#include "harness/results/results.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// The contents of a file for `lockstep replay`. The file cannot set a launcher, or any variable
/// except those that tune communication, so a file from someone else cannot make a replay run a
/// command. A replay does load the library that the file names.
struct SavedCase {
  std::string target{};
  std::string directory{};  ///< The directory that a relative library path is resolved against.
  std::string mpi{};
  std::vector<Setting> mca{};
  std::vector<Setting> environment{};
  /// The names of the other variables that the check ran with. Their values are not saved, so the
  /// user has to give them to the replay.
  std::set<std::string> needed_variables{};
  bool needs_launcher = false;
  std::optional<double> timeout{};
  FunctionOptions function{};
  CallLimits limits{};          ///< The limits that the user stated with flags.
  std::string traffic_limit{};  ///< The algorithm named by --expect-traffic, if any.
  Case tried{};
  bool intermittent = false;
  /// Whether a replay proves the case's shape again instead of running it.
  bool from_proof = false;
  std::optional<Property> property{};  ///< The property that the case broke.
  bool only_warned = false;            ///< Its finding was a warning.

  /// Records the target and the launch settings. The caller fills in the fields that come from the
  /// finding.
  static SavedCase of_check(const Target& target, const LaunchOptions& launch);
  static SavedCase read(const std::string& path);
  /// Writes the case in `folder` as STEM.json, or as STEM-2.json and so on if that path is in
  /// `taken` or holds a case of another target. Returns the path.
  std::string write(const std::string& folder, const std::string& stem, const Symptom& symptom,
                    const std::set<std::string>& taken) const;

  /// Adds the saved settings to `launch`. Settings that `launch` already has take precedence.
  void add_settings_to(LaunchOptions& launch) const;
  /// Lists the settings that the original check had and that a replay with this target and launch
  /// would lack. Each is written as the flag that would supply it.
  std::vector<std::string> missing_flags(const Target& given, const LaunchOptions& launch) const;
};

/// Returns the flags that a replay needs for the settings that a saved case may not hold.
ReplayFlags replay_flags(const Target& target, const LaunchOptions& launch, bool strict);

}  // namespace lockstep
