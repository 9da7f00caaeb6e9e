#pragma once

#include <cfloat>

#include "harness/compare/history.hpp"
#include "harness/output/html/page.hpp"

// The sections of the HTML report. Each function is given all the results files, and shows those
// that concern its section.
namespace lockstep::html {

/// One results file.
struct Source {
  std::string name;
  JsonField document;
  std::string kind = document["kind"].text();
};

using Sources = std::vector<Source>;

/// Returns the objects in a file that have a verdict and findings. A `train` file is one itself.
std::vector<JsonField> targets_of(const Source& source);

/// Returns the comparison that a file holds, as one of `compare` or of `bench --against` does.
std::optional<JsonField> comparison_of(const Source& source);

/// The speeds in one file.
struct Speeds {
  DatedResults results;
  /// The targets that are left out of it, because a check of the same commit has failed.
  std::set<std::string> wrong_targets;
};

std::vector<Speeds> speeds_of(const Sources& sources);

/// Returns the HTML of the whole report. `rules` say what counts as a change between two commits.
std::string report_of(const Sources& sources, const std::string& title,
                      const ComparisonRules& rules = {});

void add_verdicts(Page& page, const Sources& sources, const std::vector<History>& histories);
void add_findings(Page& page, const Sources& sources);
void add_comparisons(Page& page, const Sources& sources);
void add_histories(Page& page, const std::vector<History>& histories);
void add_speeds(Page& page, const std::vector<Speeds>& speeds,
                const std::vector<History>& histories);
void add_traffic(Page& page, const Sources& sources);
void add_compression(Page& page, const Sources& sources);
void add_training(Page& page, const Sources& sources, const std::vector<Speeds>& speeds);
void add_plans(Page& page, const Sources& sources);
void add_sources(Page& page, const Sources& sources);

inline double number_of(const JsonField& field) { return field.number(-DBL_MAX, DBL_MAX); }

}  // namespace lockstep::html
