#include "properties/check_report.hpp"

namespace lockstep {
namespace {

/// In a case that was cut short, only the call that failed has a verdict.
bool was_judged(const Verdict& verdict, std::size_t call) {
  return verdict.checked.contains(Property::result) ||
         std::any_of(verdict.symptoms.begin(), verdict.symptoms.end(), [&](const Symptom& symptom) {
           return symptom.is_violation() && symptom.moment.call == call;
         });
}

}  // namespace

std::pair<std::uint64_t, std::uint64_t> TrafficSample::within_and_between_nodes() const {
  const std::vector<int> node_of = nodes.of_ranks();
  std::pair<std::uint64_t, std::uint64_t> totals{};
  for (std::size_t from = 0; from < sent.size(); ++from) {
    for (std::size_t to = 0; to < sent[from].size(); ++to)
      (node_of.at(from) == node_of.at(to) ? totals.first : totals.second) += sent[from][to].bytes;
  }
  return totals;
}

void CheckReport::count(const Verdict& verdict) {
  ++cases;
  std::set<Property> failed;
  std::set<Property> violated;
  for (const Symptom& symptom : verdict.symptoms) {
    failed.insert(symptom.property);
    if (symptom.is_violation()) violated.insert(symptom.property);
  }
  for (const Property property : every<Property>()) {
    Tally& tally = properties[property];
    if (failed.contains(property)) ++tally.failed;
    if (failed.contains(property) && !violated.contains(property)) ++tally.only_warned;
    if (failed.contains(property) || verdict.checked.contains(property)) {
      ++tally.cases;
    } else if (verdict.unchecked.contains(property)) {
      ++tally.skipped;
    }
  }
}

void CheckReport::add(Stage stage, const Case& tried, const Verdict& verdict, bool alone,
                      bool lenient) {
  count(verdict);
  add_quality(quality, tried, verdict);
  if (!alone && !lenient && (tried.training || tried.bytes() > 0)) ++nontrivial_cases;
  if (stage == Stage::traffic && !verdict.sent_bytes.empty()) {
    (tried.nodes.empty() ? traffic : node_traffic)
        .push_back({tried.bytes(), verdict.sent_bytes, tried.monitored, verdict.sent, tried.nodes});
  }

  ++coverage.stages[stage];
  coverage.worlds.insert(tried.ranks);
  coverage.largest_bytes = std::max(coverage.largest_bytes, tried.bytes());
  coverage.longest_run = std::max(coverage.longest_run, tried.executions());
  coverage.strict_cases += tried.strict ? 1 : 0;
  coverage.traffic_limit_checked = coverage.traffic_limit_checked || verdict.traffic_limit_checked;
  for (std::size_t index = 0; index < tried.calls.size(); ++index) {
    const Call& call = tried.calls[index];
    if (verdict.declined.contains(index)) continue;
    if (was_judged(verdict, index) && !lenient) {
      if (!tried.nodes.empty() && call.count > 0) coverage.layouts.insert(tried.nodes);
      coverage.judged.add(call, tried.ranks);
      if (call.graph && call.count > 0 && !alone) coverage.graph_worlds.insert(tried.ranks);
    }
    coverage.collectives.insert(call.collective);
    coverage.types.insert(call.type);
    if (reduces(call.collective)) coverage.ops.insert(call.op);
    coverage.counts.insert(call.count);
    coverage.calls += call.repeat;
    coverage.in_place_calls += call.in_place ? call.repeat : 0;
  }
}

void CheckReport::skip(const Case& tried, const char* reason) {
  ++skips[reason];
  ++properties[tried.training ? Property::gradient_equivalence : Property::result].skipped;
}

std::vector<std::string> CheckReport::unjudged(const Scope& scope) const {
  std::vector<std::string> missing = coverage.judged.missing(scope.named);
  if (missing.empty() && nontrivial_cases == 0) missing.emplace_back("anything that was asked for");
  if (!scope.traffic_limit.empty() && !coverage.traffic_limit_checked)
    missing.emplace_back("--expect-traffic (no all-reduce's traffic was observed)");
  for (const Nodes& nodes : scope.nodes) {
    if (!coverage.layouts.contains(nodes)) missing.push_back("--nodes " + spelling_of(nodes));
  }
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
