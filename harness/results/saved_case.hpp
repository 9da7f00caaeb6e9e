#pragma once

#include "harness/results/results.hpp"
#include "harness/targets/launch_options.hpp"

namespace lockstep {

/// A file for `lockstep replay`. It never sets a launcher or any variable but those that tune
/// communication, so replaying it runs no command of its choosing. It does load the library that it
/// names.
struct SavedCase {
  std::string target{};
  std::string directory{};  ///< Where a relative library path was meant from.
  std::string mpi{};
  std::vector<Setting> mca{};
  std::vector<Setting> environment{};
  /// The names of the other variables that the check ran with. A replay has to be given them.
  std::set<std::string> needed_variables{};
  bool needs_launcher = false;
  std::optional<double> timeout{};
  bool wide_count = false;
  std::string traffic_limit{};
  Case tried{};
  bool intermittent = false;
  bool from_proof = false;             ///< Its shape is to be proved again, not run.
  std::optional<Property> property{};  ///< The one that was broken.

  /// All but the finding's own part.
  static SavedCase of_check(const Target& target, const LaunchOptions& launch);
  static SavedCase read(const std::string& path);
  /// Writes it in `folder` as STEM.json, or as STEM-2.json and so on if that name is `taken` or
  /// holds a case of another target. Returns the path.
  std::string write(const std::string& folder, const std::string& stem, const Symptom& symptom,
                    const std::set<std::string>& taken) const;

  /// Adds the saved settings. Those that `launch` has already win.
  void add_settings_to(LaunchOptions& launch) const;
  /// What the check had and a replay with these lacks, each as the flag that would give it.
  std::vector<std::string> lacking(const Target& given, const LaunchOptions& launch) const;
};

/// The flags that give a replay what its file cannot.
ReplayFlags replay_flags(const Target& target, const LaunchOptions& launch, bool strict);

}  // namespace lockstep
