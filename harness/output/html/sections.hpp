#pragma once

#include <cfloat>

#include "collectives/support/json_field.hpp"
#include "harness/output/html/page.hpp"

// The parts of a report. Each takes all the files, and shows those that it is about.
namespace lockstep::html {

struct Source {
  std::string name;
  JsonField document;
  std::string kind = document["kind"].text();
};

using Sources = std::vector<Source>;

/// The whole page.
std::string report_of(const Sources& sources, const std::string& title);

void add_verdicts(Page& page, const Sources& sources);
void add_findings(Page& page, const Sources& sources);
void add_comparisons(Page& page, const Sources& sources);
void add_speeds(Page& page, const Sources& sources);
void add_traffic(Page& page, const Sources& sources);
void add_training(Page& page, const Sources& sources);
void add_plans(Page& page, const Sources& sources);
void add_origins(Page& page, const Sources& sources);

inline double number_of(const JsonField& field) { return field.number(-DBL_MAX, DBL_MAX); }

}  // namespace lockstep::html
