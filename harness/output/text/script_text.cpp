#include "harness/output/text/script_text.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

std::string describe_feed(script::Feed feed) {
  switch (feed) {
    case script::Feed::samples: return "one process got the ranks' samples through its DataLoader";
    case script::Feed::own: return "one process chose the ranks' rows by itself";
    case script::Feed::arguments: return "one process got the ranks' data as the model's arguments";
  }
  return "";
}

std::string with_indent(const std::string& text) {
  return "  " + joined(split(text, '\n'), "\n  ");
}

}  // namespace

std::string format_mistake(const std::string& script, const script::Mistake& mistake) {
  const Symptom& symptom = mistake.symptom;
  std::vector<std::string> lines{symptom.message};
  // These two list the lines of every rank in their notes.
  if (!mistake.at.empty() && symptom.cause != Cause::hang &&
      symptom.cause != Cause::collectives_differ)
    lines.push_back("at " + describe_line(mistake.at));
  lines.insert(lines.end(), symptom.notes.begin(), symptom.notes.end());
  return printable(fmt::format("{}  {}   {}\n{}", symptom.is_violation() ? "FAIL" : "WARN", script,
                               name_of(symptom.property), with_indent(joined(lines, "\n"))));
}

std::string format_script_result(const ScriptResult& result, bool allow_skips) {
  const script::Verdict& verdict = result.verdict;
  std::vector<std::string> blocks;
  Table table;
  for (const script::Check& check : verdict.checks) {
    table.push_back({check.name, name_of(check.outcome), check.detail});
    for (const script::Mistake& mistake : check.mistakes)
      blocks.push_back(format_mistake(result.script, mistake));
  }
  const auto is_judged = [](auto& check) {
    return check.outcome != script::Check::Outcome::not_judged;
  };
  if (std::ranges::any_of(verdict.checks, is_judged))
    blocks.push_back(with_indent(format_table(table)));

  constexpr std::array words{"PASS", "FAIL", "SKIP"};
  std::string summary = fmt::format("{}  {}   {} in {:.1f} s, on {} with PyTorch {}",
                                    words.at(static_cast<std::size_t>(result.status())),
                                    result.script, counted(verdict.steps, "step"), result.seconds,
                                    result.device == "cuda" ? "GPUs" : "the CPU", result.torch);
  if (verdict.steps > 0) {
    summary += "\n  with dropout, autocast and torch.compile off, and BatchNorm's statistics fixed";
  }
  if (verdict.feed) summary += "\n  " + describe_feed(*verdict.feed);
  if (verdict.divides_by_batch_size)
    summary +=
        "\n  the loss is a sum over the size of one rank's batch, which was taken for a mean";
  if (result.gradient_scale != 1)
    summary += fmt::format("\n  the gradient was declared {:g} times that of one process",
                           result.gradient_scale);
  if (const std::string shortfall = result.shortfall(); !shortfall.empty()) {
    const bool is_excusable = result.is_excusable() && !allow_skips;
    summary +=
        "\n" + with_indent(shortfall) + (is_excusable ? " (--allow-skips accepts that)" : "");
  }
  blocks.push_back(summary);
  return printable("\n" + joined(blocks, "\n\n"));
}

}  // namespace lockstep
