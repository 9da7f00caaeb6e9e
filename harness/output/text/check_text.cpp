#include "harness/output/text/check_text.hpp"

#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/coverage_text.hpp"
#include "harness/output/text/proof_summary.hpp"
#include "harness/output/text/quality_text.hpp"
#include "harness/results/check_file.hpp"

namespace lockstep {
namespace {

std::string count_list(const std::vector<std::size_t>& counts) {
  std::vector<std::string> words;
  words.reserve(counts.size());
  for (const std::size_t count : counts) words.push_back(std::to_string(count));
  return joined(words);
}

std::string nearby_line(const Finding& finding) {
  std::vector<std::string> parts;
  if (!finding.failing_counts.empty())
    parts.push_back("also fails at counts " + count_list(finding.failing_counts));
  if (!finding.passing_counts.empty()) {
    parts.push_back((parts.empty() ? "passes at counts " : "passes at ") +
                    count_list(finding.passing_counts));
  }
  return joined(parts, "; ");
}

/// Says in how many cases, and with which worlds, types and operators, the finding was seen.
std::vector<std::string> extent_lines(const Finding& finding, const TargetResult& result) {
  const Coverage& coverage = result.report.coverage;
  const std::set<int>& passing = finding.passing_worlds;
  if (finding.failures == 0 || (finding.from_proof && result.proof && result.proof->cases <= 1))
    return {};
  std::vector<std::string> lines{
      fmt::format("seen in {}, in worlds of {}{}", counted(finding.failures, "case"),
                  world_list(finding.worlds),
                  passing.empty() ? "" : "; not in worlds of " + world_list(passing))};
  std::vector<std::string> only;
  if (finding.needs_type && finding.types.size() < coverage.types.size()) {
    std::vector<std::string> types;
    for (const NamedType& type : finding.types) types.push_back(describe(type));
    only.push_back(joined(types));
  }
  if (finding.needs_op && finding.ops.size() < coverage.ops.size())
    only.push_back(joined(names_of(finding.ops)));
  if (!only.empty()) lines.push_back("seen only with " + joined(only, "; only with "));
  return lines;
}

/// Returns the cell for one target and property in the table of properties.
std::string property_cell(const TargetResult& result, Property property) {
  const auto found = result.report.properties.find(property);
  const Tally tally = found == result.report.properties.end() ? Tally{} : found->second;
  if (tally.cases == 0) return tally.skipped == 0 ? "-" : with_commas(tally.skipped) + " skipped";
  std::string text = with_commas(tally.cases) + " ok";
  if (tally.failed > 0) {
    const char* word = "warn";
    for (const Finding& finding : result.report.findings) {
      if (finding.severity_of(property) != Severity::violation) continue;
      word = finding.accepted ? "known" : "FAIL";
      if (!finding.accepted) break;
    }
    const std::size_t warned = tally.only_warned < tally.failed ? tally.only_warned : 0;
    text = fmt::format("{} of {} {}", with_commas(tally.failed - warned), with_commas(tally.cases),
                       word);
    if (warned > 0) text += fmt::format(", {} warn", with_commas(warned));
  }
  return tally.skipped == 0 ? text
                            : fmt::format("{}, {} skipped", text, with_commas(tally.skipped));
}

std::string indented(const std::string& head, const std::vector<std::string>& lines) {
  std::string text = head;
  for (const std::string& line : lines) {
    if (!line.empty()) text += "\n  " + line;
  }
  return text;
}

}  // namespace

std::string format_finding(const TargetResult& result, const Finding& finding, bool with_values) {
  const Symptom& symptom = finding.symptom;
  const char* word = finding.accepted ? "KNOWN" : finding.has_violation() ? "FAIL" : "WARN";
  std::string head = fmt::format("{}  {}   {}", word, result.target, name_of(symptom.property));
  if (!finding.shrunk_from.empty()) head += fmt::format("   (shrunk from {})", finding.shrunk_from);

  std::vector<std::string> lines = describe(finding.tried);
  if (finding.from_proof)
    lines = {describe(shape_of(finding.tried), result.proof && result.proof->in_chunks)};
  const auto add = [&](const std::vector<std::string>& more) {
    lines.insert(lines.end(), more.begin(), more.end());
  };
  lines.push_back(symptom.message);
  add(symptom.notes);
  if (finding.intermittent()) {
    lines.push_back(fmt::format("intermittent: failed in {} of {} reruns", finding.failed_reruns,
                                finding.reruns));
  } else if (finding.needs_fresh_workers && !result.gpus.simulated) {
    // Simulated GPUs always get fresh workers, whether or not the fault needs them.
    lines.emplace_back(
        "depends on what the process has run before: this is the case from its start");
  }
  lines.push_back(nearby_line(finding));
  add(extent_lines(finding, result));
  for (const Symptom& other : finding.other_symptoms) {
    lines.push_back(fmt::format("also shows as {}: {}", name_of(other.property), other.message));
  }
  if (const auto& seen = finding.beyond_known) {
    lines.push_back(fmt::format("goes beyond its known finding: {} in {}", name_of(seen->property),
                                describe(seen->where)));
  }
  if (finding.accepted && !finding.accepted->empty())
    lines.push_back("accepted: " + *finding.accepted);
  if (!finding.replay.empty()) {
    lines.push_back("replay: lockstep replay " + shell_word(finding.replay) +
                    (with_values ? result.replay_flags.typed : result.replay_flags.stored));
  }
  return indented(head, lines);
}

std::string format_first_sight(const TargetResult& result, const Finding& finding, double seconds) {
  const Finding bare{
      .symptom = finding.symptom, .tried = finding.tried, .shrunk_from = finding.shrunk_from};
  return fmt::format("after {:.1f} s: {}", seconds, format_finding(result, bare));
}

std::string format_summary(const TargetResult& result, bool strict) {
  const CheckReport& report = result.report;
  std::map<std::string, std::size_t> findings;
  for (const Finding& finding : report.findings) {
    ++findings[finding.accepted ? "known finding" : name_of(finding.symptom.severity)];
  }
  std::vector<std::string> facts{counted(report.cases, "case")};
  for (const auto& [kind, count] : findings) facts.push_back(counted(count, kind));
  if (report.skipped_cases() > 0) facts.push_back(with_commas(report.skipped_cases()) + " skipped");

  std::vector<std::string> lines{result.describe_gaps()};
  std::ranges::move(coverage_lines(report, result.gpus.simulated), std::back_inserter(lines));
  if (result.lossy)
    std::ranges::move(quality_lines(*result.lossy, result.quality()), std::back_inserter(lines));
  if (result.proof && result.proof->cases > 0) {
    const bool alone = report.coverage.stages.empty();
    if (!alone) lines.push_back("and the prover, in " + counted(result.proof->cases, "case") + ":");
    for (const std::string& line : proof_lines(*result.proof))
      lines.push_back(alone ? line : "  " + line);
  }
  if (result.gpus.count > 0 && !result.gpus.simulated && !result.multi_node &&
      !report.coverage.worlds.empty())
    lines.push_back(describe_gpus(result.gpus, *report.coverage.worlds.rbegin()));
  for (const std::string& phrase : report.coverage.not_simulated)
    lines.push_back("not simulated: " + phrase);
  if (!result.left_out.empty())
    lines.push_back("left out, as the target requires: " + joined(result.left_out, "; "));
  for (const auto& [reason, count] : report.skips)
    lines.push_back(fmt::format("skipped {}: {}", with_commas(count), reason));
  for (const std::string& stale : result.stale_known_findings) {
    lines.push_back("a known finding no longer occurs, so it can be taken off the list: " + stale);
  }
  const std::string ran_on = result.gpus.simulated ? "simulated GPUs" : result.library;
  constexpr std::array words{"PASS", "FAIL", "SKIP"};
  return indented(
      fmt::format("{}  {}   {} in {:.1f} s{}",
                  words.at(static_cast<std::size_t>(result.status(strict))), result.target,
                  joined(facts), report.seconds, ran_on.empty() ? "" : " on " + ran_on),
      lines);
}

std::string format_properties(const std::vector<TargetResult>& results) {
  constexpr std::size_t max_columns = 100;
  std::vector<std::string> tables;
  Table table;
  for (const TargetResult& result : results) {
    const auto with_column = [&](Table rows) {
      if (rows.empty()) {
        rows = {{"property"}};
        for (const Property property : every<Property>()) rows.push_back({name_of(property)});
      }
      rows[0].push_back(result.target);
      for (const Property property : every<Property>()) {
        rows[static_cast<std::size_t>(property) + 1].push_back(property_cell(result, property));
      }
      return rows;
    };
    const auto lines = split(format_table(with_column(table)), '\n');
    if (!table.empty() && std::any_of(lines.begin(), lines.end(), [](const std::string& line) {
          return line.size() > max_columns;
        })) {
      tables.push_back(format_table(table));
      table.clear();
    }
    table = with_column(table);
  }
  tables.push_back(format_table(table));
  return joined(tables, "\n\n");
}

Json to_json(const TargetResult& result, bool strict) {
  Json json = target_to_json(result, strict);
  for (std::size_t i = 0; i < result.report.findings.size(); ++i)
    json["findings"][i]["text"] = format_finding(result, result.report.findings[i]);
  return json;
}

}  // namespace lockstep
