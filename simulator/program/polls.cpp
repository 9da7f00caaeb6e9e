#include <algorithm>

#include "simulator/program/passes.hpp"

namespace lockstep::sim {
namespace {

bool reads_memory(const Instruction& instruction) {
  return instruction.op == Op::load || instruction.op == Op::atomic;
}

/// Works backwards from the branches to the loads that they depend on.
void mark_polls(Program& program) {
  std::vector<Instruction>& code = program.code;
  // A value can also reach a branch through a thread's or a block's own memory. Each of those
  // counts as one more register.
  const std::size_t local = program.registers;
  const std::size_t shared = local + 1;
  std::vector<std::vector<std::size_t>> writers(shared + 1);
  std::vector<bool> decides(shared + 1);
  std::vector<std::size_t> open;
  const auto add = [&](std::size_t row) {
    if (!decides[row]) open.push_back(row);
    decides[row] = true;
  };
  const auto add_register = [&](Register row) {
    if (row > spare_register) add(static_cast<std::size_t>(row));
  };
  for (std::size_t pc = 0; pc < code.size(); ++pc) {
    const Instruction& instruction = code[pc];
    if (instruction.op == Op::branch) add_register(instruction.guard);
    for (const Register row : instruction.results) {
      writers[static_cast<std::size_t>(row)].push_back(pc);
    }
    if (instruction.op == Op::store && instruction.space != Space::global) {
      writers[instruction.space == Space::shared ? shared : local].push_back(pc);
    }
  }
  while (!open.empty()) {
    const std::size_t row = open.back();
    open.pop_back();
    for (const std::size_t pc : writers[row]) {
      Instruction& writer = code[pc];
      add_register(writer.guard);
      if (!reads_memory(writer)) {
        const int address = writer.op == Op::store ? 1 : 0;
        std::for_each(writer.sources.begin() + address, writer.sources.end(), add_register);
        continue;
      }
      writer.polls = writer.space != Space::parameter && writer.space != Space::local;
      if (writer.space == Space::shared) add(shared);
      if (writer.space == Space::local ||
          (writer.space == Space::generic && !writer.ordering.strong)) {
        add(local);
      }
    }
  }
}

}  // namespace

void find_polls(Program& program) {
  mark_polls(program);
  std::vector<Instruction>& code = program.code;
  std::size_t after_last_poll = 0;
  for (std::size_t pc = 0; pc < code.size(); ++pc) {
    Instruction& instruction = code[pc];
    if (instruction.polls && instruction.ordering.strong) after_last_poll = pc + 1;
    if (instruction.op == Op::branch && instruction.number < after_last_poll) {
      instruction.polling_loop = static_cast<std::int32_t>(program.polling_loops++);
    }
  }
  std::size_t loop_start = code.size();
  for (std::size_t pc = code.size(); pc-- > 0;) {
    if (code[pc].op == Op::branch) loop_start = std::min<std::size_t>(loop_start, code[pc].number);
    code[pc].in_loop = loop_start <= pc;
  }
}

}  // namespace lockstep::sim
