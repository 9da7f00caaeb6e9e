#include "harness/output/text/quality_text.hpp"

#include <fmt/core.h>

namespace lockstep {

Table quality_table(const std::vector<QualityRow>& rows) {
  const auto cell = [](std::optional<double> figure, const char* form) {
    return figure ? fmt::format(fmt::runtime(form), *figure) : "-";
  };
  Table table{
      {"type", "ranks", "worst error", "signal/noise", "bias", "toward zero", "bytes sent"}};
  for (const QualityRow& row : rows) {
    table.push_back({name_of(row.dtype), std::to_string(row.ranks),
                     cell(100 * row.worst_error_share, "{:.1f}% of bound"),
                     cell(row.snr_db, "{:.1f} dB"), cell(row.bias, "{:+.3f}"),
                     cell(row.bias_toward_zero, "{:+.3f}"),
                     cell(row.ring_ratio, "{:.3f} of a ring's")});
  }
  return table;
}

std::vector<std::string> quality_lines(const Lossy& lossy, const Qualities& qualities) {
  std::vector<std::string> lines{"held to the bound of " + describe(lossy)};
  std::vector<QualityRow> all = rows_of(qualities);
  if (all.empty()) return lines;
  std::ranges::stable_sort(all, {}, [](const QualityRow& row) { return info_of(row.dtype).order; });
  std::vector<QualityRow> shown;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool is_largest = i + 1 == all.size() || all[i + 1].dtype != all[i].dtype;
    if (all[i].dtype == all[0].dtype || is_largest) shown.push_back(all[i]);
  }
  lines[0] += ", and measured:";
  for (const std::string& line : split(format_table(quality_table(shown)), '\n'))
    lines.push_back("  " + line);
  return lines;
}

}  // namespace lockstep
