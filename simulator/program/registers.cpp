#include <fmt/format.h>

#include <algorithm>
#include <queue>
#include <utility>

#include "simulator/program/passes.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

/// The instructions from the first at which a register is needed to the last.
struct Lifetime {
  std::size_t first = SIZE_MAX;
  std::size_t last = 0;
  std::vector<std::size_t> needed_by{};  ///< The blocks that read it before they set it.
  std::vector<std::size_t> set_by{};

  void include(std::size_t pc) {
    first = std::min(first, pc);
    last = std::max(last, pc);
  }
};

std::vector<Lifetime> mentions(const Program& program, const std::vector<BasicBlock>& blocks) {
  std::vector<Lifetime> lifetimes(program.registers);
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const auto has_block = [&](const auto& list) { return !list.empty() && list.back() == block; };
    for (std::size_t pc = blocks[block].start; pc < blocks[block].end; ++pc) {
      const auto mention = [&](Register row, bool sets) {
        if (row < first_free_register) return;
        Lifetime& lifetime = lifetimes[static_cast<std::size_t>(row)];
        lifetime.include(pc);
        auto& list = sets ? lifetime.set_by : lifetime.needed_by;
        if (!has_block(lifetime.set_by) && !has_block(list)) list.push_back(block);
      };
      const Instruction& instruction = program.code[pc];
      mention(instruction.guard, false);
      for (const Register row : instruction.sources) mention(row, false);
      // A guarded instruction may leave the old value in place.
      for (const Register row : instruction.results) mention(row, !instruction.is_guarded());
    }
  }
  return lifetimes;
}

/// Follows each register back from where it is needed to where it is set.
std::vector<Lifetime> lifetimes_in(const Program& program) {
  constexpr std::size_t most_steps = 1 << 28;
  const std::vector<BasicBlock> blocks = basic_blocks(program.code);
  std::vector<Lifetime> lifetimes = mentions(program, blocks);
  std::vector<const Lifetime*> stops(blocks.size());
  std::size_t steps = 0;
  for (Lifetime& lifetime : lifetimes) {
    std::vector<std::size_t> open = std::move(lifetime.needed_by);
    for (const std::size_t block : lifetime.set_by) stops[block] = &lifetime;
    for (const std::size_t block : open) stops[block] = &lifetime;
    while (!open.empty()) {
      const BasicBlock& block = blocks[open.back()];
      open.pop_back();
      lifetime.include(block.start);
      for (const std::size_t before : block.predecessors) {
        lifetime.include(blocks[before].end - 1);
        if (std::exchange(stops[before], &lifetime) != &lifetime) open.push_back(before);
      }
      steps += block.predecessors.size();
    }
    if (steps > most_steps) {
      throw Refusal(
          fmt::format("{} has too many branches and registers for the simulator; "
                      "compile without -G, or unroll less",
                      program.info.name));
    }
  }
  return lifetimes;
}

}  // namespace

void share_registers(Program& program) {
  const std::vector<Lifetime> lifetimes = lifetimes_in(program);
  std::vector<std::pair<std::size_t, std::size_t>> by_start;
  for (std::size_t row = 0; row < lifetimes.size(); ++row) {
    if (lifetimes[row].first != SIZE_MAX) by_start.emplace_back(lifetimes[row].first, row);
  }
  std::ranges::sort(by_start);

  using Lease =
      std::pair<std::size_t, Register>;  // A row, after the last instruction that needs it.
  std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases;
  std::vector<Register> free_rows;
  std::vector<Register> renamed(lifetimes.size());
  Register rows = first_free_register;
  for (const auto& [start, row] : by_start) {
    for (; !leases.empty() && leases.top().first < start; leases.pop()) {
      free_rows.push_back(leases.top().second);
    }
    if (free_rows.empty()) free_rows.push_back(rows++);
    renamed[row] = free_rows.back();
    free_rows.pop_back();
    leases.emplace(lifetimes[row].last, renamed[row]);
  }

  const auto rename = [&](Register& row) {
    if (row >= first_free_register) row = renamed[static_cast<std::size_t>(row)];
  };
  for (Instruction& instruction : program.code) {
    rename(instruction.guard);
    std::ranges::for_each(instruction.sources, rename);
    std::ranges::for_each(instruction.results, rename);
  }
  program.registers = static_cast<std::size_t>(rows);
}

}  // namespace lockstep::sim
