// Decodes the instructions that touch only a thread's own registers.

#include "simulator/program/statement.hpp"

namespace lockstep::sim {
namespace {

void decode_move(Statement& statement, ProgramBuilder& builder) {
  const bool is_vector = statement.take("v2") || statement.take("v4");
  const ptx::Type type = statement.take_type();
  const auto operands = statement.operands(2);
  const std::vector<Register> from = builder.sources(operands[1], type.float_bits());
  const std::vector<Register> to = builder.results(operands[0]);
  if (from.size() == to.size()) {
    // A vector's parts may change places, so all are read before any is written.
    builder.emit(
        {.op = Op::move, .results = {to.begin(), to.end()}, .sources = {from.begin(), from.end()}});
    return;
  }
  const bool packs = from.size() > to.size();
  const std::size_t wholes = std::min(from.size(), to.size());
  const std::size_t parts = std::max(from.size(), to.size());
  if (is_vector || wholes != (type.bytes == 16 ? 2U : 1U) || type.bytes % parts != 0) {
    statement.refuse();
  }
  for (std::size_t whole = 0; whole < wholes; ++whole) {
    Instruction instruction{.op = packs ? Op::pack : Op::unpack,
                            .width = static_cast<std::uint8_t>(type.bytes / parts)};
    for (std::size_t part = whole * parts / wholes; part < (whole + 1) * parts / wholes; ++part) {
      if (packs) instruction.sources.push_back(from[part]);
      if (!packs) instruction.results.push_back(to[part]);
    }
    if (packs) instruction.results.push_back(to[whole]);
    if (!packs) instruction.sources.push_back(from[whole]);
    builder.emit(std::move(instruction));
  }
}

void decode_conversion(Statement& statement, ProgramBuilder& builder, Variant variant) {
  Instruction instruction{.op = Op::convert_address, .variant = variant};
  instruction.space = statement.take_space();
  if (variant != Variant::is_in_space) statement.take_type();
  const auto operands = statement.operands(variant == Variant::to_block ? 3 : 2);
  instruction.results = {builder.result(operands[0])};
  for (std::size_t i = 1; i < operands.size(); ++i) {
    instruction.sources.push_back(builder.source(operands[i]));
  }
  builder.emit(std::move(instruction));
}

void decode_arithmetic(Statement& statement, ProgramBuilder& builder) {
  Instruction instruction{.arithmetic = statement.require(find_arithmetic(statement.spelling()))};
  statement.take_all();
  const auto count = static_cast<std::size_t>(instruction.arithmetic.sources);
  const auto operands = statement.operands(count + 1);
  const std::vector<Register> results = builder.results(operands[0]);
  if (results.size() > 2) statement.refuse();
  instruction.results.assign(results.begin(), results.end());
  for (std::size_t i = 0; i < count; ++i) {
    instruction.sources.push_back(
        builder.source(operands[i + 1], instruction.arithmetic.float_bits.at(i)));
  }
  builder.emit(std::move(instruction));
}

bool affects_only_speed(std::string_view opcode) {
  return opcode == "createpolicy" || opcode == "prefetch" || opcode == "prefetchu" ||
         opcode == "applypriority" || opcode == "setmaxnreg" || opcode == "pmevent";
}

}  // namespace

void decode(Statement& statement, ProgramBuilder& builder) {
  const std::string_view opcode = statement.opcode();
  if (affects_only_speed(opcode)) return;
  if (opcode == "mov") {
    decode_move(statement, builder);
  } else if (opcode == "cvta") {
    decode_conversion(statement, builder,
                      statement.take("to") ? Variant::from_generic : Variant::to_generic);
  } else if (opcode == "isspacep") {
    // Constant memory cannot be told from global memory here.
    if (statement.take("const")) statement.refuse();
    decode_conversion(statement, builder, Variant::is_in_space);
  } else if (opcode == "mapa") {
    decode_conversion(statement, builder, Variant::to_block);
  } else if (opcode == "getctarank") {
    decode_conversion(statement, builder, Variant::rank_of);
  } else if (opcode == "exit" || opcode == "trap" || opcode == "brkpt") {
    statement.operands(0);
    builder.emit({.op = opcode == "exit" ? Op::exit : Op::trap});
  } else if (!decode_access(statement, builder) && !decode_synchronisation(statement, builder)) {
    decode_arithmetic(statement, builder);
  }
}

}  // namespace lockstep::sim
