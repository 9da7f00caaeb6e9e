#include <fmt/format.h>

#include <algorithm>

#include "simulator/program/passes.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

bool ends_block(const Instruction& instruction) {
  return instruction.op == Op::branch || instruction.op == Op::exit || instruction.op == Op::trap ||
         instruction.op == Op::failed_assert;
}

bool falls_through(const Instruction& instruction) {
  return !ends_block(instruction) || instruction.is_guarded();
}

/// Sorts blocks so that each loop is contiguous, and comes before all that it leads to.
class LoopSorter {
 public:
  LoopSorter(const Program& program, const std::vector<BasicBlock>& blocks)
      : program_(program), blocks_(blocks), region_of_(blocks.size(), 0) {
    sort_region(0, 0, 0);
  }

  std::vector<std::size_t> order;

 private:
  /// Moves the blocks of `region` that `entry` leads to into `visited`, and lists each after all
  /// that it leads to.
  std::vector<std::size_t> postorder(std::size_t entry, int region, int visited) {
    std::vector<std::size_t> listed;
    std::vector<std::pair<std::size_t, std::size_t>> path{{entry, 0}};
    region_of_[entry] = visited;
    while (!path.empty()) {
      auto& [block, next] = path.back();
      if (next == blocks_[block].successors.size()) {
        listed.push_back(block);
        path.pop_back();
      } else if (const std::size_t to = blocks_[block].successors[next++];
                 region_of_[to] == region) {
        region_of_[to] = visited;
        path.emplace_back(to, 0);
      }
    }
    return listed;
  }

  /// Finds the strongly connected parts of a region without its entry, by Kosaraju's method. Each
  /// is a loop, and is sorted in the same way.
  void sort_region(std::size_t entry, int region, int depth) {
    if (depth > max_ptx_nesting) {
      throw Refusal(fmt::format("the loops of {} are nested more than {} deep; simplify them",
                                program_.info.name, max_ptx_nesting));
    }
    const int visited = ++regions_;
    const std::vector<std::size_t> listed = postorder(entry, region, visited);
    order.push_back(entry);
    region_of_[entry] = -1;
    for (auto head = listed.rbegin(); head != listed.rend(); ++head) {
      if (region_of_[*head] != visited) continue;
      const int loop = ++regions_;
      region_of_[*head] = loop;
      for (std::vector<std::size_t> open{*head}; !open.empty();) {
        const std::size_t block = open.back();
        open.pop_back();
        for (const std::size_t from : blocks_[block].predecessors) {
          if (region_of_[from] != visited) continue;
          region_of_[from] = loop;
          open.push_back(from);
        }
      }
      sort_region(*head, loop, depth + 1);
    }
  }

  const Program& program_;
  const std::vector<BasicBlock>& blocks_;
  std::vector<int> region_of_;
  int regions_ = 0;
};

}  // namespace

std::vector<BasicBlock> basic_blocks(const std::vector<Instruction>& code) {
  std::vector<bool> starts(code.size() + 1);
  starts[0] = true;
  for (std::size_t pc = 0; pc < code.size(); ++pc) {
    if (ends_block(code[pc])) starts[pc + 1] = true;
    if (code[pc].op == Op::branch) starts[code[pc].number] = true;
  }
  std::vector<BasicBlock> blocks;
  std::vector<std::size_t> block_at(code.size());
  for (std::size_t pc = 0; pc < code.size(); ++pc) {
    if (starts[pc]) blocks.push_back({.start = pc});
    blocks.back().end = pc + 1;
    block_at[pc] = blocks.size() - 1;
  }
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const Instruction& last = code[blocks[index].end - 1];
    auto& successors = blocks[index].successors;
    if (last.op == Op::branch) successors.push_back(block_at[last.number]);
    if (falls_through(last)) successors.push_back(index + 1);
    for (const std::size_t next : successors) blocks[next].predecessors.push_back(index);
  }
  return blocks;
}

void order_code(Program& program) {
  const std::vector<BasicBlock> blocks = basic_blocks(program.code);
  const std::vector<std::size_t> order = LoopSorter(program, blocks).order;
  std::vector<Instruction> code;
  std::vector<std::size_t> moved_to(program.code.size());
  for (std::size_t i = 0; i < order.size(); ++i) {
    const BasicBlock& block = blocks[order[i]];
    moved_to[block.start] = code.size();
    for (std::size_t pc = block.start; pc < block.end; ++pc) code.push_back(program.code[pc]);
    const Instruction& last = program.code[block.end - 1];
    if (falls_through(last) && (i + 1 == order.size() || order[i + 1] != order[i] + 1)) {
      code.push_back({.op = Op::branch,
                      .number = block.end,
                      .ptx_line = last.ptx_line,
                      .source = last.source});
    }
  }
  for (Instruction& instruction : code) {
    if (instruction.op == Op::branch) instruction.number = moved_to[instruction.number];
  }
  program.code = std::move(code);
}

}  // namespace lockstep::sim
