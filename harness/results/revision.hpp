#pragma once

#include "harness/results/results_file.hpp"

namespace lockstep {

/// Which version of the code under test a run was made with. An empty part is unknown.
struct Revision {
  std::string commit{};
  std::string branch{};

  /// Reads the variables of GitHub Actions and GitLab CI.
  static Revision of_ci();
  static Revision read(const JsonField& document);

  /// Takes each part that is unknown from `other`.
  Revision or_else(const Revision& other) const;
  void add_to(Json& document) const;
};

/// Returns the name of a commit or a branch. Throws UsageError if it could not be a label.
std::string checked_revision_name(const std::string& name);

}  // namespace lockstep
