#include "harness/output/text/trace_text.hpp"

#include <map>

#include <fmt/core.h>

namespace lockstep {

std::vector<Trace::Row> filled_rows(const Trace& trace) {
  std::vector<Trace::Row> rows = trace.rows;
  std::map<std::string, int> rounds;
  for (std::size_t round = 0; round < rows.size(); ++round) {
    Trace::Row& row = rows[round];
    if (row.phase.empty()) row.phase = "step";
    row.phase = round == 0 ? "start" : fmt::format("{} {}", row.phase, ++rounds[row.phase]);
    for (std::size_t rank = 0; round > 0 && rank < row.ranks.size(); ++rank) {
      if (row.ranks[rank].empty()) row.ranks[rank] = rows[round - 1].ranks[rank];
    }
  }
  return rows;
}

std::string format_rows(const std::vector<Trace::Row>& rows) {
  std::size_t label_width = 0;
  std::size_t cell_width = 0;
  for (const Trace::Row& row : rows) {
    label_width = std::max(label_width, row.phase.size());
    for (const Trace::Cells& cells : row.ranks) {
      for (const std::string& cell : cells) cell_width = std::max(cell_width, cell.size());
    }
  }
  std::vector<std::string> lines;
  for (const Trace::Row& row : rows) {
    std::string& line = lines.emplace_back(fmt::format("{:{}} ", row.phase, label_width));
    for (Trace::Cells cells : row.ranks) {
      for (std::string& cell : cells) cell.insert(0, cell_width - cell.size(), ' ');
      line += " [" + joined(cells, " ") + "]";
    }
  }
  return joined(lines, "\n");
}

}  // namespace lockstep
