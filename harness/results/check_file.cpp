#include "harness/results/check_file.hpp"

#include <nlohmann/json.hpp>

#include "harness/results/quality_file.hpp"
#include "properties/cases/case_file.hpp"

namespace lockstep {
namespace {

/// Above this world size, only each rank's total is stored, and not what it sent to each peer.
constexpr std::size_t max_traffic_matrix_ranks = 64;

Json type_to_json(const NamedType& type) {
  Json json{{"dtype", name_of(type.dtype)}};
  if (!type.name.empty()) json["type_name"] = type.name;
  return json;
}

Json types_to_json(const std::set<NamedType>& types) {
  Json list = Json::array();
  for (const NamedType& type : types) list.push_back(type_to_json(type));
  return list;
}

Json finding_to_json(const Finding& finding) {
  Json json = to_json(finding.symptom);
  json.update({{"case", case_to_json(finding.tried)},
               {"replay", finding.replay},
               {"minimal", finding.minimal},
               {"reruns", finding.reruns},
               {"failed_reruns", finding.failed_reruns},
               {"failing_counts", finding.failing_counts},
               {"passing_counts", finding.passing_counts},
               {"seen",
                {{"cases", finding.failures},
                 {"ranks", finding.worlds},
                 {"passing_ranks", finding.passing_worlds},
                 {"types", types_to_json(finding.types)},
                 {"ops", names_of(finding.ops)}}},
               {"other_symptoms", Json::array()},
               {"from_proof", finding.from_proof},
               {"known", finding.accepted.has_value()}});
  for (const Symptom& other : finding.other_symptoms)
    json["other_symptoms"].push_back(to_json(other));
  return json;
}

Json coverage_to_json(const Coverage& coverage) {
  Json stages = Json::object();
  for (const auto& [stage, cases] : coverage.stages) stages[name_of(stage)] = cases;
  std::vector<std::string> layouts;
  for (const Nodes& nodes : coverage.layouts) layouts.push_back(spelling_of(nodes));
  return {{"stages", stages},
          {"whole_sweep", coverage.whole_sweep},
          {"ranks", coverage.worlds},
          {"collectives", names_of(coverage.collectives)},
          {"types", types_to_json(coverage.types)},
          {"ops", names_of(coverage.ops)},
          {"distinct_counts", coverage.counts.size()},
          {"largest_count", coverage.counts.empty() ? 0 : *coverage.counts.rbegin()},
          {"largest_bytes", coverage.largest_bytes},
          {"calls", coverage.calls},
          {"in_place_calls", coverage.in_place_calls},
          {"longest_run", coverage.longest_run},
          {"strict_cases", coverage.strict_cases},
          {"sampled_as_slow", coverage.sampled_as_slow},
          {"light_ranks", coverage.light_worlds},
          {"nodes", layouts},
          {"heap_guarded", coverage.behaviour.heap_guarded},
          {"nonblocking", coverage.behaviour.nonblocking}};
}

Json threshold_to_json(const Threshold& threshold) {
  Json json{{"ranks", threshold.world},
            {"dtype", name_of(threshold.type.dtype)},
            {"count", threshold.count},
            {"bytes", threshold.count * size_of(threshold.type.dtype)}};
  if (!threshold.nodes.empty()) json["nodes"] = spelling_of(threshold.nodes);
  return json;
}

Json node_traffic_to_json(const TrafficSample& sample) {
  const auto [within, between] = sample.within_and_between_nodes();
  return {{"ranks", sample.sent_bytes.size()},
          {"nodes", spelling_of(sample.nodes)},
          {"bytes", sample.bytes},
          {"within_nodes_bytes", within},
          {"between_nodes_bytes", between},
          {"source", sample.monitored ? "monitoring" : "counters"}};
}

Json proof_to_json(const ProofReport& proof) {
  Json json{{"cases", proof.cases},          {"seconds", proof.seconds},
            {"obligations", Json::object()}, {"collectives", names_of(proof.collectives)},
            {"in_place", proof.placements},  {"unit", proof.in_chunks ? "chunks" : "elements"},
            {"worlds", Json::array()},       {"traffic", Json::array()},
            {"skips", proof.skips}};
  for (const auto& [obligation, status] : proof.obligations)
    json["obligations"][name_of(obligation)] = name_of(status);
  for (const auto& [world, counts] : proof.counts)
    json["worlds"].push_back({{"ranks", world}, {"counts", counts}});
  for (const auto& [shape, steps, sent] : proof.traffic) {
    Json entry{{"collective", name_of(shape.collective)},
               {"ranks", shape.world},
               {"count", shape.count},
               {"steps", steps}};
    for (const Claim& claim : sent) {
      entry[proof.in_chunks ? "sent_chunks" : "sent_elements"].push_back(claim.elements);
      entry["sent_messages"].push_back(claim.messages);
    }
    json["traffic"].push_back(std::move(entry));
  }
  return json;
}

}  // namespace

Json target_to_json(const TargetResult& result, bool strict) {
  const CheckReport& report = result.report;
  Json json{{"target", result.target},
            {"verdict", name_of(result.status(strict))},
            {"cases", report.cases},
            {"skipped_cases", report.skipped_cases()},
            {"seconds", report.seconds},
            {"findings", Json::array()},
            {"skips", report.skips},
            {"properties", Json::object()},
            {"coverage", coverage_to_json(report.coverage)},
            {"traffic", Json::array()},
            {"stale_known_findings", result.stale_known_findings}};
  json["not_judged"] = result.unjudged;
  json["thresholds"] = json["node_traffic"] = Json::array();
  std::ranges::transform(report.coverage.thresholds, std::back_inserter(json["thresholds"]),
                         threshold_to_json);
  std::ranges::transform(report.node_traffic, std::back_inserter(json["node_traffic"]),
                         node_traffic_to_json);
  if (result.gpus.simulated) {
    json["simulated"] = true;
    json["not_simulated"] = report.coverage.not_simulated;
  }
  if (!result.left_out.empty()) json["left_out"] = result.left_out;
  if (const std::string gaps = result.describe_gaps(); !gaps.empty()) json["shortfall"] = gaps;
  if (result.gpus.count > 0 && !result.multi_node && !report.coverage.worlds.empty())
    json["shared_gpu"] = *report.coverage.worlds.rbegin() > result.gpus.count;
  if (result.lossy) json["lossy"] = lossy_to_json(*result.lossy, result.quality());
  if (result.proof) json["proof"] = proof_to_json(*result.proof);
  for (const Finding& finding : report.findings)
    json["findings"].push_back(finding_to_json(finding));
  for (const auto& [property, tally] : report.properties) {
    json["properties"][name_of(property)] = {
        {"cases", tally.cases}, {"failed", tally.failed}, {"skipped", tally.skipped}};
  }
  for (const TrafficSample& sample : report.traffic) {
    json["traffic"].push_back({{"ranks", sample.sent_bytes.size()},
                               {"bytes", sample.bytes},
                               {"sent_bytes", sample.sent_bytes},
                               {"source", sample.monitored ? "monitoring" : "counters"}});
    for (const Traffic& to_peers :
         sample.sent.size() <= max_traffic_matrix_ranks ? sample.sent : std::vector<Traffic>()) {
      Json& row = json["traffic"].back()["sent_to"].emplace_back();
      for (const Flow& flow : to_peers) row.push_back(flow.bytes);
    }
  }
  return json;
}

}  // namespace lockstep
