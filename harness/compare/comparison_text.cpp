#include "harness/compare/comparison_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/speed_text.hpp"

namespace lockstep {
namespace {

/// GitHub takes comments of up to 65,536 characters.
constexpr std::size_t max_markdown_bytes = 60'000;

/// A bound can be astronomical where there are few runs, and its digits then mean nothing.
std::string signed_percent(double share) {
  return share < 1000 ? fmt::format("{:+.1f}%", 100 * share) : "any";
}

std::string plain_percent(double share) { return fmt::format("{:g}%", 100 * share); }

const char* change_label(const ComparedSize& size, const ComparisonRules& rules) {
  if (size.change == Change::slower) return size.by_mean ? "SLOWER on average" : "SLOWER";
  if (size.change == Change::faster) return "faster";
  return size.at_most < rules.resolution() ? "" : "undecided";
}

Status comparison_status(const Comparison& comparison, bool strict) {
  const Conclusion conclusion = comparison.conclusion(strict);
  return conclusion == Conclusion::no_regression ? Status::pass
         : conclusion == Conclusion::failed      ? Status::fail
                                                 : Status::skipped;
}

/// Whether a short table shows the size. One that looks slower is shown even if that is not
/// certain.
bool is_notable(const ComparedSize& size, const ComparisonRules& rules) {
  return size.change == Change::slower || size.change == Change::faster ||
         (size.slowdown > 0 && size.slowdown >= rules.min_effect);
}

Table comparison_table(const Comparison& comparison, const ComparedRun& run, bool all) {
  const ComparisonRules& rules = comparison.rules;
  Table table{{"size", "", comparison.against.empty() ? "baseline" : "old", "new",
               rules.reference.empty() ? "time" : "time / reference", "at most", "flagged from",
               ""}};
  const auto add = [&](const ComparedSize& size, const std::string& name, const std::string& kind) {
    if (!all && !is_notable(size, rules)) return;
    table.push_back({name, kind, format_seconds(size.baseline_seconds),
                     format_seconds(size.seconds), fmt::format("{:+.1f}%", 100 * size.slowdown),
                     signed_percent(size.at_most), signed_percent(size.detectable),
                     change_label(size, rules)});
  };
  for (const ComparedSize& size : run.sizes)
    run.sweep ? add(size, byte_size(size.bytes), placement(size.in_place)) : add(size, "step", "");
  const bool is_all = run.sizes_in_whole == run.sizes.size();
  if (run.whole)
    add(*run.whole, "sweep",
        is_all ? "as a whole" : fmt::format("quickest {}", run.sizes_in_whole));
  return table;
}

std::string comparison_headline(const Comparison& comparison) {
  std::vector<std::string> parts;
  if (!comparison.wrong.empty()) parts.emplace_back("wrong results");
  if (comparison.compared_with_itself) {
    parts.emplace_back("it was compared with itself, which shows nothing");
  } else if (comparison.count() > 0) {
    parts.push_back(fmt::format("{} slower and {} faster, of {}", comparison.count(Change::slower),
                                comparison.count(Change::faster),
                                counted(comparison.count(), "measurement")));
  } else if (comparison.wrong.empty()) {
    parts.emplace_back("nothing could be compared");
  }
  if (const std::size_t sweeps = comparison.slower_sweeps())
    parts.push_back(counted(sweeps, "sweep") + " slower as a whole");
  if (!comparison.missing.empty()) parts.emplace_back("some are missing");
  if (comparison.cut_off) parts.emplace_back("the new run did not finish");
  return joined(parts, "; ");
}

std::string advice_for_undecided(const Comparison& comparison) {
  if (!comparison.against.empty()) return "A longer --time or fewer sizes would decide more.";
  return comparison.rules.reference.empty()
             ? "More baselines, --reference or `bench --against` would decide more."
             : "More baselines or `bench --against` would decide more.";
}

/// Says what the comparison has ruled out, so that a verdict can be weighed.
std::vector<std::string> describe_sensitivity(const Comparison& comparison) {
  if (comparison.count() == 0 || comparison.compared_with_itself) return {};
  std::vector<double> bounds;
  std::vector<double> machine;
  for (const ComparedRun& run : comparison.runs) {
    for (const ComparedSize& size : run.sizes) {
      if (size.change != Change::slower) bounds.push_back(size.at_most);
      machine.push_back(size.machine);
    }
  }
  const ComparisonRules& rules = comparison.rules;
  std::vector<std::string> lines;
  if (const auto& whole = comparison.runs[0].whole; whole && comparison.runs.size() == 1) {
    lines.push_back(fmt::format(
        "Over the sweep as a whole, the time changed by {:+.1f}%{}.", 100 * whole->slowdown,
        whole->at_most < 1000 ? ", and at most by " + signed_percent(whole->at_most) : ""));
  }
  if (const std::size_t undecided = comparison.undecided()) {
    const double worst = quantile(bounds, 1);
    lines.push_back(
        fmt::format("A slowdown of {} could have been missed in {}, and {} in the noisiest.",
                    plain_percent(rules.resolution()), counted(undecided, "measurement"),
                    worst < 1000 ? fmt::format("one of {:.1f}%", 100 * worst) : "any slowdown"));
    lines.push_back(advice_for_undecided(comparison));
  } else if (!bounds.empty()) {
    lines.push_back(fmt::format("A slowdown of {} is ruled out at every {}size that was compared.",
                                plain_percent(rules.resolution()),
                                comparison.count(Change::slower) > 0 ? "other " : ""));
  }
  if (median(machine) > 1 + rules.min_effect) {
    lines.push_back(
        fmt::format("The machine itself was up to {:.2f} times as slow, which is allowed for.",
                    median(machine)));
  }
  return lines;
}

/// Wraps text in a Markdown code span, in which links, mentions and tags have no effect. The fence
/// must be longer than any run of backticks in the text.
std::string code_span(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  const char* pad = fence.size() > 1 ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, pad, text);
}

std::string title_of(const Comparison& comparison, const ComparedRun& run) {
  const std::string& reference = comparison.rules.reference;
  return run.target + (comparison.against.empty() ? "" : " against " + comparison.against) +
         (reference.empty() ? "" : " relative to " + reference);
}

std::string markdown_table(const Comparison& comparison, const ComparedRun& run, bool all) {
  const Table table = comparison_table(comparison, run, all);
  if (table.size() == 1) return "";
  std::string text =
      fmt::format("\n{}\n\n", code_span(title_of(comparison, run) + "  " + run.description));
  for (const auto& row : table) {
    text += "| " + joined(row, " | ") + " |\n";
    if (&row == &table[0]) text += "|--:|---|--:|--:|--:|--:|--:|---|\n";
  }
  return text;
}

Json to_json(const ComparedRun& run, const ComparedSize& size) {
  // JSON has no infinity, and scripts expect numbers here.
  constexpr double unbounded = 1e9;
  Json json{{"target", run.target}, {"description", run.description}};
  if (run.sweep) {
    json.update({{"collective", run.sweep->collective},
                 {"ranks", run.sweep->ranks},
                 {"dtype", run.sweep->dtype},
                 {"op", run.sweep->op}});
  }
  json.update({{"baseline_seconds", size.baseline_seconds},
               {"seconds", size.seconds},
               {"slowdown", size.slowdown},
               {"at_most", std::min(size.at_most, unbounded)},
               {"detectable", std::min(size.detectable, unbounded)},
               {"baselines", size.baselines},
               {"machine_factor", size.machine},
               {"noise_from", name_of(size.noise_from)},
               {"change", name_of(size.change)}});
  if (size.by_mean) json["by_mean"] = true;
  return json;
}

}  // namespace

std::vector<std::string> format_comparison(const Comparison& comparison, bool strict, bool all) {
  std::vector<std::string> parts;
  for (const ComparedRun& run : comparison.runs) {
    const Table table = comparison_table(comparison, run, all);
    if (table.size() > 1)
      parts.push_back(title_of(comparison, run) + "   " + run.description + "\n" +
                      format_number_table(table) + "\n");
  }
  for (const std::string& warning : comparison.warnings) parts.push_back("WARN  " + warning);
  for (const std::string& what : comparison.missing)
    parts.push_back((strict ? "FAIL" : "WARN") + ("  missing from the new run: " + what));
  for (const std::string& what : comparison.wrong)
    parts.push_back("FAIL  " + what + " has wrong results");
  const Status status = comparison_status(comparison, strict);
  const char* word = status == Status::pass ? "PASS" : status == Status::fail ? "FAIL" : "SKIP";
  parts.push_back(
      fmt::format("{}  {}{}", word, comparison_headline(comparison),
                  status == Status::fail ? "" : ": " + name_of(comparison.conclusion(strict))));
  for (const std::string& line : describe_sensitivity(comparison)) parts.push_back("  " + line);
  return parts;
}

std::string format_markdown(const Comparison& comparison, bool strict) {
  std::string text =
      fmt::format("### Lockstep: {}\n\n**{}.** {}\n\n", name_of(comparison.conclusion(strict)),
                  comparison_headline(comparison), joined(describe_sensitivity(comparison), " "));
  bool shortened = false;
  const auto append = [&](const std::string& more) {
    const bool fits = text.size() + more.size() <= max_markdown_bytes;
    if (fits) text += more;
    shortened = shortened || !fits;
  };
  for (const std::string& what : comparison.wrong)
    append("- Wrong results: " + code_span(what) + "\n");
  for (const std::string& what : comparison.missing) append("- Missing: " + code_span(what) + "\n");
  for (const std::string& what : comparison.warnings)
    append("- Warning: " + code_span(what) + "\n");
  for (const ComparedRun& run : comparison.runs) append(markdown_table(comparison, run, false));
  text += "\n<details><summary>All measurements</summary>\n";
  for (const ComparedRun& run : comparison.runs) append(markdown_table(comparison, run, true));
  return text + "\n</details>\n" + (shortened ? "\nSome are left out, to fit a comment.\n" : "");
}

void add_to(Json& document, const Comparison& comparison, bool strict) {
  Json sizes = Json::array();
  Json sweeps = Json::array();
  for (const ComparedRun& run : comparison.runs) {
    for (const ComparedSize& size : run.sizes) {
      sizes.push_back(to_json(run, size));
      if (run.sweep) sizes.back().update({{"in_place", size.in_place}, {"bytes", size.bytes}});
    }
    if (!run.whole) continue;
    sweeps.push_back(to_json(run, *run.whole));
    sweeps.back()["measurements"] = run.sizes_in_whole;
  }
  const ComparisonRules& rules = comparison.rules;
  if (!comparison.against.empty()) document["against"] = comparison.against;
  if (!rules.reference.empty()) document["reference"] = rules.reference;
  document.update({{"verdict", name_of(comparison_status(comparison, strict))},
                   {"conclusion", name_of(comparison.conclusion(strict))},
                   {"least_effect", rules.min_effect},
                   {"must_detect", or_null(rules.must_detect)},
                   {"regressions", comparison.count(Change::slower)},
                   {"slower_sweeps", comparison.slower_sweeps()},
                   {"undecided", comparison.undecided()},
                   {"comparisons", std::move(sizes)},
                   {"whole_sweeps", std::move(sweeps)},
                   {"wrong", comparison.wrong},
                   {"missing", comparison.missing},
                   {"warnings", comparison.warnings}});
}

}  // namespace lockstep
