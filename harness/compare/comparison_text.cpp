#include "harness/compare/comparison_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/speed_text.hpp"

namespace lockstep {
namespace {

/// GitHub takes comments of up to 65,536 characters.
constexpr std::size_t most_markdown_bytes = 60'000;

const char* source_of(const Noise& noise) {
  switch (noise.source) {
    case Noise::Source::baselines: return "baselines";
    case Noise::Source::repetitions: return "repetitions";
    case Noise::Source::neighbours: return "neighbouring sizes";
    default: return "none";
  }
}

const char* label_of(Change change) {
  switch (change) {
    case Change::slower: return "SLOWER";
    case Change::faster: return "faster";
    case Change::unclear: return "within noise";
    default: return "";
  }
}

Status status_of(const Comparison& comparison, bool strict) {
  const int code = comparison.exit_code(strict);
  return code == exit_ok && !comparison.with_itself ? Status::pass
         : code == exit_violation                   ? Status::fail
                                                    : Status::skipped;
}

Table table_of(const ComparedRun& run, bool all) {
  Table table{{"size", "", "baseline", "new", "time", "flagged from", ""}};
  for (const ComparedSize& size : run.sizes) {
    if (!all && size.change != Change::slower && size.change != Change::faster) continue;
    const bool step = run.sweep == nullptr;
    table.push_back({step ? "step" : byte_size(size.bytes), step ? "" : placement(size.in_place),
                     format_seconds(size.baseline_seconds), format_seconds(size.seconds),
                     fmt::format("{:+.1f}%", 100 * size.slowdown()),
                     fmt::format("{:+.1f}%", 100 * size.detectable), label_of(size.change)});
  }
  return table;
}

std::string headline(const Comparison& comparison) {
  std::vector<std::string> parts;
  if (!comparison.wrong.empty()) parts.emplace_back("wrong results");
  if (comparison.with_itself) {
    parts.emplace_back("it was compared with itself, which shows nothing");
  } else if (comparison.count() > 0) {
    parts.push_back(fmt::format("{} slower and {} faster, of {}", comparison.count(Change::slower),
                                comparison.count(Change::faster),
                                counted(comparison.count(), "measurement")));
  }
  if (!comparison.missing.empty()) parts.emplace_back("some are missing");
  if (comparison.cut_off) parts.emplace_back("the new run did not finish");
  return joined(parts, "; ");
}

/// What a pass is worth.
std::string sensitivity(const Comparison& comparison) {
  std::vector<double> limits;
  std::vector<double> machine;
  for (const ComparedRun& run : comparison.runs) {
    for (const ComparedSize& size : run.sizes) {
      limits.push_back(size.detectable);
      machine.push_back(size.machine);
    }
  }
  if (limits.empty()) return "";
  std::string text = fmt::format(
      "A slowdown is flagged from {:.1f}% at the median size, and from {:.1f}% at the noisiest.",
      100 * median(limits), 100 * quantile(limits, 1));
  if (median(machine) > 1 + comparison.rules.least_effect) {
    text +=
        fmt::format(" That allows for the machine itself, which was up to {:.2f} times as slow.",
                    median(machine));
  }
  if (const std::size_t unclear = comparison.count(Change::unclear)) {
    text += fmt::format(" Slower, but within the noise: {}; more baselines would tell.",
                        counted(unclear, "measurement"));
  }
  return text;
}

/// A code span keeps links, mentions and tags inert. Its fence must outnumber the backticks in it.
std::string code(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  std::string fence = "`";
  while (text.find(fence) != std::string::npos) fence += '`';
  const char* pad = fence.size() > 1 ? " " : "";
  return fmt::format("{0}{1}{2}{1}{0}", fence, pad, text);
}

std::string markdown_table(const ComparedRun& run, bool all) {
  const Table table = table_of(run, all);
  if (table.size() == 1) return "";
  std::string text = fmt::format("\n{}\n\n", code(run.target + "  " + run.description));
  for (const auto& row : table) {
    text += "| " + joined(row, " | ") + " |\n";
    if (&row == &table[0]) text += "|--:|---|--:|--:|--:|--:|---|\n";
  }
  return text;
}

}  // namespace

std::vector<std::string> format_comparison(const Comparison& comparison, bool strict, bool all) {
  std::vector<std::string> parts;
  for (const ComparedRun& run : comparison.runs) {
    const Table table = table_of(run, all);
    if (table.size() > 1)
      parts.push_back(run.target + "   " + run.description + "\n" + format_figures(table) + "\n");
  }
  for (const std::string& warning : comparison.warnings) parts.push_back("WARN  " + warning);
  for (const std::string& what : comparison.missing)
    parts.push_back((strict ? "FAIL" : "WARN") + ("  missing from the new run: " + what));
  for (const std::string& what : comparison.wrong)
    parts.push_back("FAIL  " + what + " has wrong results");
  const Status status = status_of(comparison, strict);
  parts.push_back((status == Status::pass   ? "PASS  "
                   : status == Status::fail ? "FAIL  "
                                            : "SKIP  ") +
                  headline(comparison));
  if (comparison.count() > 0 && !comparison.with_itself)
    parts.push_back("  " + sensitivity(comparison));
  return parts;
}

std::string format_markdown(const Comparison& comparison, bool strict) {
  const Status status = status_of(comparison, strict);
  std::string text = fmt::format("### Lockstep: {}\n\n**{}.** {}\n\n",
                                 status == Status::pass   ? "no regression"
                                 : status == Status::fail ? "failed"
                                                          : "incomplete",
                                 headline(comparison), sensitivity(comparison));
  bool shortened = false;
  const auto append = [&](const std::string& more) {
    const bool fits = text.size() + more.size() <= most_markdown_bytes;
    if (fits) text += more;
    shortened = shortened || !fits;
  };
  for (const std::string& what : comparison.wrong) append("- Wrong results: " + code(what) + "\n");
  for (const std::string& what : comparison.missing) append("- Missing: " + code(what) + "\n");
  for (const std::string& what : comparison.warnings) append("- Warning: " + code(what) + "\n");
  for (const ComparedRun& run : comparison.runs) append(markdown_table(run, false));
  text += "\n<details><summary>All measurements</summary>\n";
  for (const ComparedRun& run : comparison.runs) append(markdown_table(run, true));
  return text + "\n</details>\n" + (shortened ? "\nSome are left out, to fit a comment.\n" : "");
}

void add_to(Json& document, const Comparison& comparison, bool strict) {
  Json all = Json::array();
  for (const ComparedRun& run : comparison.runs) {
    for (const ComparedSize& size : run.sizes) {
      Json json{{"target", run.target}, {"description", run.description}};
      if (run.sweep != nullptr) {
        json.update({{"collective", run.sweep->collective},
                     {"ranks", run.sweep->ranks},
                     {"dtype", run.sweep->dtype},
                     {"op", run.sweep->op},
                     {"in_place", size.in_place},
                     {"bytes", size.bytes}});
      }
      json.update({{"baseline_seconds", size.baseline_seconds},
                   {"seconds", size.seconds},
                   {"slowdown", size.slowdown()},
                   {"detectable", size.detectable},
                   {"baselines", size.baselines},
                   {"machine_factor", size.machine},
                   {"noise_from", source_of(size.noise)},
                   {"change", name_of(size.change)}});
      all.push_back(std::move(json));
    }
  }
  document.update({{"verdict", name_of(status_of(comparison, strict))},
                   {"least_effect", comparison.rules.least_effect},
                   {"regressions", comparison.count(Change::slower)},
                   {"comparisons", std::move(all)},
                   {"wrong", comparison.wrong},
                   {"missing", comparison.missing},
                   {"warnings", comparison.warnings}});
}

}  // namespace lockstep
