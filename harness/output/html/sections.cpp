#include "harness/output/html/sections.hpp"

namespace lockstep::html {

std::string report_of(const Sources& sources, const std::string& title) {
  Page page(title);
  for (const auto add : {add_verdicts, add_findings, add_comparisons, add_speeds, add_traffic,
                         add_training, add_plans, add_sources}) {
    add(page, sources);
  }
  return page.text();
}

}  // namespace lockstep::html
