#include "harness/results/results_file.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <ctime>
#include <fstream>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "collectives/support/files.hpp"
#include "collectives/support/time_text.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/output/text/proof_summary.hpp"
#include "harness/targets/installation.hpp"
#include "properties/cases/case_file.hpp"

namespace lockstep {
namespace {

constexpr const char* file_format = "lockstep/1";
constexpr std::size_t max_traffic_matrix_ranks = 64;

/// Collects the NCCL and Open MPI variables. The rest of the environment is left out, because it
/// may hold secrets.
Json library_settings(const LaunchOptions& launch) {
  Json settings = Json::object();
  const auto add = [&](const std::string& name, const std::string& value) {
    if (name.starts_with("NCCL_") || name.starts_with("OMPI_MCA_")) settings[name] = value;
  };
  for (const auto& [name, value] : inherited_settings()) add(name, value);
  for (const auto& [name, value] : launch.environment) add(name, value);
  for (const auto& [name, value] : launch.mca) add("OMPI_MCA_" + name, value);
  return settings;
}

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

Json to_json(const Finding& finding) {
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

Json to_json(const Coverage& coverage) {
  Json stages = Json::object();
  for (const auto& [stage, cases] : coverage.stages) stages[name_of(stage)] = cases;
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
          {"strict_cases", coverage.strict_cases}};
}

}  // namespace

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

Json new_document(const std::string& kind) { return {{"format", file_format}, {"kind", kind}}; }

Json new_results(const std::string& kind, std::uint64_t seed, const LaunchOptions& launch,
                 const std::vector<TargetResult>& targets) {
  utsname system{};
  ::uname(&system);
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  Json document = new_document(kind);
  document.update({{"time", format_time(std::time(nullptr))}, {"seed", seed}});
  document["environment"] = {
      {"versions",
       {{"lockstep", version()},
        {"compiler", compiler()},
        {"system", fmt::format("{} {}", system.sysname, system.release)},
        {"mpi", nullptr}}},
      {"hardware",
       {{"architecture", system.machine},
        {"processor", processor_name()},
        {"cores", CPU_COUNT(&cores)},
        {"memory_bytes", ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)}}},
      {"settings", library_settings(launch)}};
  Json& environment = document["environment"];
  for (const TargetResult& target : targets) {
    if (!target.library.empty())
      environment["versions"][target.gpus.count > 0 ? "nccl" : "mpi"] = target.library;
    if (target.gpus.count > 0)
      environment["hardware"].update({{"gpu", target.gpus.name}, {"gpus", target.gpus.count}});
  }
  return document;
}

void write_output(const std::string& path, std::string_view contents) {
  if (path != "-") return write_file(path, contents);
  if (std::fwrite(contents.data(), 1, contents.size(), stdout) != contents.size() ||
      std::fflush(stdout) != 0) {
    throw EnvironmentError("cannot write to standard output: " + last_error());
  }
}

void write_json(const std::string& path, const Json& document) {
  write_output(path, document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

bool is_results_file(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && (text[start] == '{' || text[start] == '/') &&
         text.find("\"format\"") != std::string_view::npos &&
         text.find("\"lockstep/") != std::string_view::npos;
}

JsonField read_document(const std::string& path, const std::string& kind) {
  JsonField document = JsonField::read(path);
  require_kind(document, {kind});
  return document;
}

void require_kind(const JsonField& document, const std::vector<std::string>& kinds) {
  if (document["format"].text() != file_format) {
    document["format"].fail(
        fmt::format("is '{}', and this Lockstep reads {}", document["format"].text(), file_format));
  }
  if (const std::string found = document["kind"].text(); !contains(kinds, found)) {
    document["kind"].fail(fmt::format(
        "is '{}', where a '{}' file is needed{}", found, joined(kinds, "' or '"),
        found == "check" && kinds[0] == "case" ? "; each finding's \"replay\" names one" : ""));
  }
}

Json to_json(const Symptom& symptom) {
  return {{"property", name_of(symptom.property)},
          {"severity", name_of(symptom.severity)},
          {"cause", symptom.cause},
          {"message", symptom.message},
          {"notes", symptom.notes}};
}

Json to_json(const TargetResult& result, bool strict) {
  const CheckReport& report = result.report;
  Json json{{"target", result.target},
            {"verdict", name_of(result.status(strict))},
            {"cases", report.cases},
            {"skipped_cases", report.skipped_cases()},
            {"seconds", report.seconds},
            {"findings", Json::array()},
            {"skips", report.skips},
            {"properties", Json::object()},
            {"coverage", to_json(report.coverage)},
            {"traffic", Json::array()},
            {"stale_known_findings", result.stale_known_findings}};
  json["not_judged"] = result.unjudged;
  if (const std::string gaps = result.describe_gaps(); !gaps.empty()) json["shortfall"] = gaps;
  if (result.gpus.count > 0 && !result.spread && !report.coverage.worlds.empty())
    json["shared_gpu"] = *report.coverage.worlds.rbegin() > result.gpus.count;
  if (result.proof) json["proof"] = to_json(*result.proof);
  for (const Finding& finding : report.findings)
    json["findings"].emplace_back(to_json(finding))["text"] = format_finding(result, finding);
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
