#include "properties/check_report.hpp"

namespace lockstep {

void CheckReport::count(const Verdict& verdict) {
  ++cases;
  std::set<Property> failed;
  for (const Symptom& symptom : verdict.symptoms) failed.insert(symptom.property);
  for (const Property property : every<Property>()) {
    Tally& tally = properties[property];
    if (failed.contains(property)) ++tally.failed;
    if (failed.contains(property) || verdict.checked.contains(property)) {
      ++tally.cases;
    } else if (verdict.unchecked.contains(property)) {
      ++tally.skipped;
    }
  }
}

std::vector<std::string> CheckReport::unjudged(const Scope& scope) const {
  std::vector<std::string> missing = coverage.judged.missing(scope.named);
  if (missing.empty() && nontrivial_cases == 0) missing.emplace_back("anything that was asked for");
  if (!scope.traffic_limit.empty() && !coverage.traffic_limit_checked)
    missing.emplace_back("--expect-traffic (no all-reduce's traffic was observed)");
  if (scope.large && !coverage.stages.contains(Stage::large)) missing.emplace_back("--large");
  if (scope.graphs && coverage.graph_worlds.empty()) missing.emplace_back("--graphs");
  return missing;
}

std::size_t CheckReport::skipped_cases() const {
  std::size_t sum = 0;
  for (const auto& [reason, count] : skips) sum += count;
  return sum;
}

}  // namespace lockstep
