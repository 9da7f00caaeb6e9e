#include "harness/output/html/sections.hpp"

namespace lockstep::html {

std::vector<JsonField> targets_of(const Source& source) {
  return source.kind == "train" ? std::vector{source.document}
                                : source.document.items_of("targets");
}

std::string report_of(const Sources& sources, const std::string& title) {
  Page page(title);
  for (const auto add : {add_verdicts, add_findings, add_comparisons, add_speeds, add_traffic,
                         add_compression, add_training, add_plans, add_sources}) {
    add(page, sources);
  }
  return page.text();
}

}  // namespace lockstep::html
