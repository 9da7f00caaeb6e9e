#include "harness/compare/comparison_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/speed_text.hpp"

namespace lockstep {
namespace {

/// GitHub takes comments of up to 65,536 characters.
constexpr std::size_t max_markdown_bytes = 60'000;

const char* noise_source_name(const Noise& noise) {
  switch (noise.source) {
    case Noise::Source::baselines: return "baselines";
    case Noise::Source::repetitions: return "repetitions";
    case Noise::Source::neighbours: return "neighbouring sizes";
    case Noise::Source::none: break;
  }
  return "none";
}

const char* change_label(Change change) {
  switch (change) {
    case Change::slower: return "SLOWER";
    case Change::faster: return "faster";
    case Change::unclear: return "within noise";
    case Change::same: break;
  }
  return "";
}

Status comparison_status(const Comparison& comparison, bool strict) {
  const int code = comparison.exit_code(strict);
  return code == exit_ok && !comparison.compared_with_itself ? Status::pass
         : code == exit_violation                            ? Status::fail
                                                             : Status::skipped;
}

Table comparison_table(const ComparedRun& run, bool all) {
  Table table{{"size", "", "baseline", "new", "time", "flagged from", ""}};
  for (const ComparedSize& size : run.sizes) {
    if (!all && size.change != Change::slower && size.change != Change::faster) continue;
    const bool step = run.sweep == nullptr;
    table.push_back({step ? "step" : byte_size(size.bytes), step ? "" : placement(size.in_place),
                     format_seconds(size.baseline_seconds), format_seconds(size.seconds),
                     fmt::format("{:+.1f}%", 100 * size.slowdown()),
                     fmt::format("{:+.1f}%", 100 * size.detectable), change_label(size.change)});
  }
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
  }
  if (!comparison.missing.empty()) parts.emplace_back("some are missing");
  if (comparison.cut_off) parts.emplace_back("the new run did not finish");
  return joined(parts, "; ");
}

/// Says how large a slowdown the comparison could have detected, so that a pass can be weighed.
std::string describe_sensitivity(const Comparison& comparison) {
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
  if (median(machine) > 1 + comparison.rules.min_effect) {
    text +=
        fmt::format(" That allows for the machine itself, which was up to {:.2f} times as slow.",
                    median(machine));
  }
  if (const std::size_t unclear = comparison.count(Change::unclear)) {
    text += fmt::format(" Slower, but within the noise: {}; more baselines would decide.",
                        counted(unclear, "measurement"));
  }
  return text;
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

std::string markdown_table(const ComparedRun& run, bool all) {
  const Table table = comparison_table(run, all);
  if (table.size() == 1) return "";
  std::string text = fmt::format("\n{}\n\n", code_span(run.target + "  " + run.description));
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
    const Table table = comparison_table(run, all);
    if (table.size() > 1)
      parts.push_back(run.target + "   " + run.description + "\n" + format_number_table(table) +
                      "\n");
  }
  for (const std::string& warning : comparison.warnings) parts.push_back("WARN  " + warning);
  for (const std::string& what : comparison.missing)
    parts.push_back((strict ? "FAIL" : "WARN") + ("  missing from the new run: " + what));
  for (const std::string& what : comparison.wrong)
    parts.push_back("FAIL  " + what + " has wrong results");
  const Status status = comparison_status(comparison, strict);
  parts.push_back((status == Status::pass   ? "PASS  "
                   : status == Status::fail ? "FAIL  "
                                            : "SKIP  ") +
                  comparison_headline(comparison));
  if (comparison.count() > 0 && !comparison.compared_with_itself)
    parts.push_back("  " + describe_sensitivity(comparison));
  return parts;
}

std::string format_markdown(const Comparison& comparison, bool strict) {
  const Status status = comparison_status(comparison, strict);
  std::string text = fmt::format("### Lockstep: {}\n\n**{}.** {}\n\n",
                                 status == Status::pass   ? "no regression"
                                 : status == Status::fail ? "failed"
                                                          : "incomplete",
                                 comparison_headline(comparison), describe_sensitivity(comparison));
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
                   {"noise_from", noise_source_name(size.noise)},
                   {"change", name_of(size.change)}});
      all.push_back(std::move(json));
    }
  }
  document.update({{"verdict", name_of(comparison_status(comparison, strict))},
                   {"least_effect", comparison.rules.min_effect},
                   {"regressions", comparison.count(Change::slower)},
                   {"comparisons", std::move(all)},
                   {"wrong", comparison.wrong},
                   {"missing", comparison.missing},
                   {"warnings", comparison.warnings}});
}

}  // namespace lockstep
