#include "harness/output/html/sections.hpp"

#include "harness/results/speed_file.hpp"

namespace lockstep::html {

std::vector<JsonField> targets_of(const Source& source) {
  return source.kind == "train" ? std::vector{source.document}
                                : source.document.items_of("targets");
}

std::optional<JsonField> comparison_of(const Source& source) {
  return source.kind == "compare" ? source.document : source.document.find("comparison");
}

std::vector<Speeds> speeds_of(const Sources& sources) {
  std::set<std::pair<std::string, std::string>> wrong;  // Commits and targets.
  for (const Source& source : sources) {
    if (source.kind != "check" && source.kind != "prove") continue;
    for (const JsonField& target : targets_of(source)) {
      if (target["verdict"].choice<Status>() == Status::fail)
        wrong.insert({Revision::read(source.document).commit, printable(target["target"].text())});
    }
  }
  std::vector<Speeds> all;
  for (const Source& source : sources) {
    if (source.kind != "bench" && source.kind != "import") continue;
    const auto time = source.document.find("time");
    Speeds& speeds = all.emplace_back(Speeds{{{source.name, read_speed(source.document)},
                                              Revision::read(source.document),
                                              time ? time->text() : ""},
                                             {}});
    SpeedResults& results = speeds.results.run.results;
    for (const JsonField& item : source.document.items_of("warnings"))
      results.warnings.push_back(item.text());
    const auto withdraw = [&](auto& timed) {
      if (!wrong.contains({speeds.results.revision.commit, timed.target})) return;
      timed.verdict = Status::fail;
      speeds.wrong_targets.insert(timed.target);
    };
    std::ranges::for_each(results.sweeps, withdraw);
    std::ranges::for_each(results.training, withdraw);
  }
  return all;
}

std::string report_of(const Sources& sources, const std::string& title,
                      const ComparisonRules& rules) {
  const std::vector<Speeds> speeds = speeds_of(sources);
  std::vector<DatedResults> runs;
  for (const Speeds& one : speeds) runs.push_back(one.results);
  const std::vector<History> histories = histories_of(std::move(runs), rules);

  Page page(title);
  add_verdicts(page, sources, histories);
  add_findings(page, sources);
  add_comparisons(page, sources);
  add_histories(page, histories);
  add_speeds(page, speeds, histories);
  add_traffic(page, sources);
  add_compression(page, sources);
  add_training(page, sources, speeds);
  add_plans(page, sources);
  add_sources(page, sources);
  return page.text();
}

}  // namespace lockstep::html
