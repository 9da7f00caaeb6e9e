#include "collectives/prover/trace.hpp"

#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep {
namespace {

/// Formats the value of one element. It adds digit by digit, because 10^rank soon outgrows any
/// integer type.
std::string format_cell(const Trees& trees, Trees::Id tree, std::size_t index,
                        std::size_t expected_index) {
  std::vector<std::uint64_t> digits;
  bool misplaced = false;
  for (const auto& [leaf, times] : trees.leaves(tree)) {
    if (leaf.first < 0) return "?";
    const auto rank = static_cast<std::size_t>(leaf.first);
    digits.resize(std::max(digits.size(), rank + 1));
    digits[rank] += times;
    misplaced = misplaced || index + static_cast<std::size_t>(leaf.second) != expected_index;
  }
  std::string text = misplaced ? "*" : "";
  std::uint64_t carry = 0;
  for (std::size_t place = 0; place < digits.size() || carry > 0; ++place, carry /= 10) {
    if (place < digits.size()) carry += digits[place];
    text += static_cast<char>('0' + carry % 10);
  }
  return {text.rbegin(), text.rend()};
}

Trace::Cells cells_of(SymbolicMemory& memory, int rank) {
  const auto& [collective, world, count, root, in_place] = memory.shape();
  const bool shows_input = in_place && is_smaller_buffer(collective, Buffer::output);
  const Range shown = shows_input
                          ? Range{Buffer::input, 0, input_count(collective, count, world)}
                          : Range{Buffer::output, 0, output_count(collective, count, world)};
  SymbolicMemory::Contents contents;
  memory.read(rank, shown, contents);
  Trace::Cells cells;
  for (const SymbolicMemory::Run& run : contents) {
    for (std::size_t i = 0; i < run.count; ++i) {
      const std::size_t expected_index =
          shows_input ? cells.size() : element_source(memory.shape(), rank, cells.size()).index;
      cells.push_back(format_cell(memory.trees(), run.tree, run.index + i, expected_index));
    }
  }
  return cells;
}

}  // namespace

void Trace::begin(SymbolicMemory& memory) {
  rows = {{}};
  for (int rank = 0; rank < memory.shape().world; ++rank)
    rows[0].ranks.push_back(cells_of(memory, rank));
}

void Trace::show(SymbolicMemory& memory, int rank, std::size_t round, std::string_view phase) {
  constexpr std::size_t max_trace_cells = 1 << 24;
  round = std::max<std::size_t>(round, 1);
  if (round * rows[0].ranks.size() * rows[0].ranks[0].size() > max_trace_cells)
    throw TooManySteps();
  if (rows.size() <= round) rows.resize(round + 1, {"", std::vector<Cells>(rows[0].ranks.size())});
  rows[round].ranks[static_cast<std::size_t>(rank)] = cells_of(memory, rank);
  if (rows[round].phase.empty()) rows[round].phase = phase;
}

}  // namespace lockstep
