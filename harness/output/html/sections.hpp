#pragma once

#include <cfloat>

#include "collectives/support/json_field.hpp"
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

/// Returns the HTML of the whole report.
std::string report_of(const Sources& sources, const std::string& title);

void add_verdicts(Page& page, const Sources& sources);
void add_findings(Page& page, const Sources& sources);
void add_comparisons(Page& page, const Sources& sources);
void add_speeds(Page& page, const Sources& sources);
void add_traffic(Page& page, const Sources& sources);
void add_compression(Page& page, const Sources& sources);
void add_training(Page& page, const Sources& sources);
void add_plans(Page& page, const Sources& sources);
void add_sources(Page& page, const Sources& sources);

inline double number_of(const JsonField& field) { return field.number(-DBL_MAX, DBL_MAX); }

}  // namespace lockstep::html
