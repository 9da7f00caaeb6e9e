#include <fmt/core.h>

#include "harness/output/html/chart.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/results/shell_word.hpp"
#include "harness/results/speed_file.hpp"

namespace lockstep::html {
namespace {

std::string verdict_of(const JsonField& field) {
  return name_of(field["verdict"].choice<Status>());
}

bool is_known(const JsonField& finding) {
  const auto known = finding.find("known");
  return known && known->boolean();
}

std::string summary_of(const JsonField& target) {
  std::vector<std::string> parts;
  if (const auto cases = target.find("cases"))
    parts.push_back(counted(cases->whole(0, UINT64_MAX), "case"));
  if (const auto skipped = target.find("skipped_cases"); skipped && number_of(*skipped) > 0)
    parts.push_back(with_commas(skipped->whole(0, UINT64_MAX)) + " skipped");
  if (const auto losses = target.find("loss")) parts.push_back(counted(losses->size(), "step"));
  if (target.find("script")) parts.push_back(counted(target["steps"].whole(0, UINT64_MAX), "step"));
  std::set<std::string> findings;
  for (const JsonField& finding : target["findings"].items()) {
    findings.insert(fmt::format("{} ({})", finding["property"].text(),
                                is_known(finding) ? "known" : finding["severity"].text()));
  }
  parts.insert(parts.end(), findings.begin(), findings.end());
  if (const auto simulated = target.find("simulated"); simulated && simulated->boolean())
    parts.emplace_back("on simulated GPUs");
  if (const auto shared = target.find("shared_gpu"); shared && shared->boolean())
    parts.emplace_back("ranks shared a GPU");
  if (const auto incomplete_reason = target.find("shortfall"))
    parts.push_back(incomplete_reason->text());
  return joined(parts);
}

void add_imported(Table& table, const Source& source) {
  const SpeedResults results = read_speed(source.document);
  for (const Sweep& sweep : results.sweeps) {
    const bool checked = std::any_of(sweep.measurements.begin(), sweep.measurements.end(),
                                     [](const Measurement& m) { return m.wrong.has_value(); });
    table.push_back(
        {sweep.verdict == Status::pass && !checked ? "unchecked" : name_of(sweep.verdict),
         sweep.target, source.kind, sweep.describe(), source.name});
  }
  if (results.lost_runs)
    table.push_back({"skipped", "", source.kind, "a run was cut off", source.name});
}

void add_selftest(Table& table, const Source& source) {
  std::map<std::string, std::size_t> outcomes;
  for (const char* list : {"faults", "sound_targets"}) {
    for (const JsonField& entry : source.document.items_of(list))
      ++outcomes[entry["outcome"].text()];
  }
  if (const auto mutation = source.document.find("mutation");
      mutation && (*mutation)["disagreements"].size() > 0)
    outcomes["disagreements"] = (*mutation)["disagreements"].size();
  std::vector<std::string> parts;
  bool fails = false;
  for (const auto& [outcome, count] : outcomes) {
    parts.push_back(fmt::format("{} {}", count, outcome));
    fails = fails || (outcome != "caught" && outcome != "clean" && outcome != "skipped");
  }
  table.push_back({fails                         ? "fail"
                   : outcomes.contains("caught") ? "pass"
                                                 : "skipped",
                   "planted faults", source.kind, joined(parts), source.name});
}

void add_compared(Table& table, const Source& source, const JsonField& comparison) {
  std::string summary = fmt::format("{} slower, of {}", number_of(comparison["regressions"]),
                                    counted(comparison["comparisons"].size(), "measurement"));
  if (const auto sweeps = comparison.find("slower_sweeps"); sweeps && number_of(*sweeps) > 0)
    summary += "; slower as a whole";
  if (const auto undecided = comparison.find("undecided"); undecided && number_of(*undecided) > 0)
    summary += fmt::format("; {} undecided", number_of(*undecided));
  const auto conclusion = comparison.find("conclusion");
  const bool is_open = conclusion && conclusion->text() == "inconclusive";
  table.push_back({is_open ? "inconclusive" : verdict_of(comparison), "",
                   source.kind == "compare" ? "compare" : "bench --against", summary, source.name});
}

/// Sums up the table of verdicts in one line, and names the first few that are not a pass.
void add_lead(const Node& lead, const Table& verdicts, const std::vector<History>& histories) {
  constexpr std::size_t max_names = 3;
  std::vector<std::pair<const char*, std::string>> parts;
  for (const auto& [verdict, word] : {std::pair{"fail", "failed"},
                                      {"inconclusive", "inconclusive"},
                                      {"skipped", "skipped"},
                                      {"unchecked", "unchecked"},
                                      {"pass", "passed"}}) {
    std::size_t count = 0;
    std::vector<std::string> names;
    for (const auto& row : verdicts) {
      if (row[0] != verdict) continue;
      ++count;
      const std::string name = row[1].empty() ? row[2] : row[2] + " " + row[1];
      if (row[0] != "pass" && !contains(names, name)) names.push_back(name);
    }
    if (names.size() > max_names) {
      names.resize(max_names);
      names.emplace_back("and more");
    }
    if (count == 0) continue;
    parts.emplace_back(
        verdict_class(verdict),
        fmt::format("{} {}{}", count, word, names.empty() ? "" : " (" + joined(names) + ")"));
  }
  std::set<std::string> slower_steps;
  for (const History& history : histories) {
    for (const auto& [key, points] : history.sizes) {
      for (const History::Point& point : points) {
        if (point.compared && point.compared->change == Change::slower)
          slower_steps.insert(history.steps[point.step]);
      }
    }
  }
  if (!slower_steps.empty())
    parts.emplace_back("warn", counted(slower_steps.size(), "slowdown") + " in the history");
  if (parts.empty()) parts.emplace_back("", "Nothing here has a verdict");
  for (const auto& [colour, text] : parts)
    lead.add("span", text + (&text == &parts.back().second ? "." : "; "), {{"class", colour}});
}

/// Returns a finding as the command printed it. Older files do not store that text, so it is
/// rebuilt from their fields.
std::string stored_finding_text(const JsonField& target, const JsonField& finding) {
  if (const auto text = finding.find("text")) return text->text();
  std::vector<std::string> lines{target["target"].text() + "   " + finding["property"].text(),
                                 finding["message"].text()};
  if (const auto tried = finding.find("case")) {
    for (const JsonField& call : (*tried)["calls"].items()) {
      lines.push_back(fmt::format("{} {}, {} ranks, {} elements", call["dtype"].text(),
                                  call["op"].text(), number_of((*tried)["ranks"]),
                                  number_of(call["count"])));
    }
  }
  for (const JsonField& note : finding.items_of("notes")) lines.push_back(note.text());
  if (const auto replay = finding.find("replay"); replay && !replay->text().empty())
    lines.push_back("replay: lockstep replay " + shell_word(replay->text()));
  return joined(lines, "\n  ");
}

/// Draws a heat map of the bytes that each rank sent to each other rank.
void add_traffic_matrix(const Node& charts, const std::string& target, const JsonField& sample) {
  std::vector<std::vector<std::uint64_t>> sent;
  std::uint64_t most = 1;
  for (const JsonField& row : sample["sent_to"].items()) {
    sent.emplace_back();
    for (const JsonField& cell : row.items())
      most = std::max(most, sent.back().emplace_back(cell.whole(0, UINT64_MAX)));
  }
  constexpr double margin = 60;
  const double side = std::min(30.0, 240 / static_cast<double>(sent.size()));
  const auto at = [&](std::size_t rank) { return side * static_cast<double>(rank); };
  const Node svg = add_figure(charts,
                              fmt::format("{}: an all-reduce of {}", target,
                                          byte_size(sample["bytes"].whole(0, UINT64_MAX))),
                              at(sent.size()) + 24);
  for (std::size_t from = 0; from < sent.size(); ++from) {
    std::uint64_t total = 0;
    for (std::size_t to = 0; to < std::min(sent[from].size(), sent.size()); ++to) {
      const double share = static_cast<double>(sent[from][to]) / static_cast<double>(most);
      total += sent[from][to];
      add_bar(svg, margin + at(to), 20 + at(from), side - 1, side - 1, share > 0 ? 0 : 5,
              share > 0 ? 0.3 + 0.7 * share : 0.1)
          .add("title", fmt::format("rank {} to rank {}: {}", from, to, byte_size(sent[from][to])));
    }
    if (from % (sent.size() / 17 + 1) != 0) continue;
    const double y = 24 + at(from) + side / 2;
    add_label(svg, margin + at(from) + side / 2, 14, "middle", std::to_string(from));
    add_label(svg, margin - 6, y, "end", fmt::format("from {}", from));
    add_label(svg, margin + at(sent.size()) + 6, y, "start", byte_size(total));
  }
}

}  // namespace

void add_verdicts(Page& page, const Sources& sources, const std::vector<History>& histories) {
  Table table;
  for (const Source& source : sources) {
    for (const JsonField& target : targets_of(source))
      table.push_back({verdict_of(target), target["target"].text(), source.kind, summary_of(target),
                       source.name});
    if (source.kind == "import") add_imported(table, source);
    if (source.kind == "selftest") add_selftest(table, source);
    if (const auto comparison = comparison_of(source)) add_compared(table, source, *comparison);
  }
  std::stable_partition(table.begin(), table.end(),
                        [](const auto& row) { return row[0] != "pass"; });
  std::stable_partition(table.begin(), table.end(),
                        [](const auto& row) { return row[0] == "fail"; });
  add_lead(page.lead(), table, histories);
  if (table.empty()) return;
  table.insert(table.begin(),
               {"verdict", "target", "command", "what ran, and what was found", "file"});
  page.section("Verdicts").table(table);
}

void add_findings(Page& page, const Sources& sources) {
  for (const Source& source : sources) {
    for (const JsonField& target : targets_of(source)) {
      for (const JsonField& finding : target["findings"].items()) {
        const bool fails = finding["severity"].text() == "violation" && !is_known(finding);
        page.section("Findings")
            .add("pre", "", {{"class", fails ? "fail" : "warn"}})
            .add("code", stored_finding_text(target, finding));
      }
    }
  }
}

void add_traffic(Page& page, const Sources& sources) {
  std::optional<Node> charts;
  for (const Source& source : sources) {
    for (const JsonField& target : source.document.items_of("targets")) {
      std::vector<JsonField> samples = target.items_of("traffic");
      std::erase_if(samples,
                    [](const JsonField& sample) { return sample.items_of("sent_to").empty(); });
      if (samples.empty()) continue;
      if (!charts) {
        page.section("Traffic").add(
            "p",
            "Counted bytes from each rank to each, in the largest world, with each rank's total.");
        charts = page.section("Traffic").box("charts");
      }
      add_traffic_matrix(*charts, target["target"].text(), samples.back());
    }
  }
}

void add_sources(Page& page, const Sources& sources) {
  Table table{{"file", "command", "time", "commit", "machine", "versions"}};
  for (const Source& source : sources) {
    const auto texts = [&](const char* key) {
      const auto environment = source.document.find("environment");
      const auto group =
          environment && source.kind != "plan" ? environment->find(key) : std::nullopt;
      std::vector<std::string> found;
      for (const std::string& name : group ? group->keys() : std::vector<std::string>()) {
        if (const auto field = group->find(name); field && field->is_text())
          found.push_back((name == "lockstep" ? "Lockstep " : "") + field->text());
      }
      return joined(found);
    };
    const auto time = source.document.find("time");
    table.push_back({source.name, source.kind, time ? time->text() : "",
                     Revision::read(source.document).commit, texts("hardware"), texts("versions")});
  }
  page.section("Sources").table(table);
}

}  // namespace lockstep::html
