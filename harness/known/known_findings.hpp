#pragma once

#include "harness/known/known_entry.hpp"

namespace lockstep {

/// Findings that the user has accepted, so that CI stays green on a library's known faults.
class KnownFindings {
 public:
  KnownFindings() = default;
  static KnownFindings read(const std::string& path);
  /// Writes a file that accepts the findings in these results, and as little else as possible.
  static void write(const std::string& path, const std::vector<TargetResult>& results);

  /// An entry lists the worlds that its check ran in full. Where `is_in_light_pass` holds for a
  /// failure, the world of its finding's own case is looked up in its place.
  std::function<bool(const CallProfile&)> is_in_light_pass;

  /// Marks the findings that are accepted, and lists the entries that no longer occur. A finding is
  /// accepted only if every one of its failures is known, so that a new fault cannot hide in it.
  void apply(TargetResult& result) const;

  bool accepts(const std::string& target, const Finding& finding, const Occurrence& seen) const;

 private:
  const KnownEntry* entry_for(const std::string& target, const Finding& finding,
                              const Occurrence& seen) const;

  std::vector<KnownEntry> entries_;
};

}  // namespace lockstep
