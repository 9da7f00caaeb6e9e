#include "simulator/program/builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/align/align_up.hpp>
#include <charconv>

#include "simulator/values/report.hpp"

namespace lockstep::sim {

using boost::alignment::align_up;
using ptx::Operand;

void ProgramBuilder::declare(const ptx::Variable& variable) {
  Symbol symbol{.numbered = variable.numbered, .bytes = variable.bytes};
  if (variable.space == ".reg") {
    symbol.rows = variable.elements * (variable.type.bytes == 16 ? 2 : 1);
    symbol.value = static_cast<std::uint64_t>(
        temporary(symbol.rows * std::max<std::size_t>(variable.numbered, 1)));
  } else if (variable.numbered > 0 || variable.space == ".global" || variable.space == ".const") {
    refuse(fmt::format("this way of declaring '{}'", variable.name));
  } else if (variable.space == ".shared") {
    symbol = place_shared(variable);
  } else {
    symbol.kind = Symbol::Kind::memory;
    symbol.space = Space::local;
    symbol.value = align_up(frame.local_bytes, variable.alignment);
    frame.local_bytes = symbol.value + variable.bytes;
    if (frame.local_bytes > max_local_bytes) {
      refuse(fmt::format("more than {} KiB of local memory for a thread", max_local_bytes >> 10));
    }
    program.info.local_bytes = std::max(program.info.local_bytes, frame.local_bytes);
  }
  frame.scopes.back()[variable.name] = symbol;
}

Symbol ProgramBuilder::place_shared(const ptx::Variable& variable) {
  constexpr std::size_t gap = 256;
  const Symbol dynamic{Symbol::Kind::memory, dynamic_shared_start, Space::shared};
  const auto [entry, is_new] = shared_.emplace(variable.name.data(), dynamic);
  if (is_new && variable.bytes > 0) {
    auto& placed = program.shared;
    const std::size_t end =
        placed.empty() ? static_shared_start : placed.back().start + placed.back().bytes + gap;
    entry->second.value = align_up(end, std::max<std::size_t>(variable.alignment, 16));
    placed.push_back({fmt::format("the shared variable '{}'", readable_name(variable.name)),
                      entry->second.value, variable.bytes});
    program.info.static_shared_bytes += variable.bytes;
    if (program.info.static_shared_bytes > max_shared_bytes || end > 8 * static_shared_start) {
      refuse(fmt::format("more than {} KiB of shared memory", max_shared_bytes >> 10));
    }
  }
  return entry->second;
}

std::optional<Symbol> ProgramBuilder::find(std::string_view name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  std::size_t number = SIZE_MAX;
  std::from_chars(name.data() + digits, name.data() + name.size(), number);
  for (auto scope = frame.scopes.rbegin(); scope != frame.scopes.rend(); ++scope) {
    if (const auto one = scope->find(name); one != scope->end() && one->second.numbered == 0) {
      return one->second;
    }
    const auto family = scope->find(name.substr(0, digits));
    if (family != scope->end() && number < family->second.numbered) {
      const Symbol& first = family->second;
      return Symbol{
          .value = first.value + number * first.rows, .rows = first.rows, .bytes = first.bytes};
    }
  }
  if (const auto known = module_names_.find(name); known != module_names_.end()) {
    return known->second;
  }
  const auto declared = module_.variables.find(name);
  if (declared == module_.variables.end()) return std::nullopt;
  if (declared->second.space == ".shared") {
    return module_names_[name] = place_shared(declared->second);
  }
  program.variables.push_back(declared->first);
  return module_names_[name] = {Symbol::Kind::variable, program.variables.size() - 1};
}

Register ProgramBuilder::temporary(std::size_t count) {
  program.registers += count;
  if (program.registers > max_kernel_registers) {
    refuse(fmt::format("a kernel of more than {} registers", max_kernel_registers));
  }
  return static_cast<Register>(program.registers - count);
}

Register ProgramBuilder::constant(std::uint64_t value) {
  const auto [entry, is_new] =
      constants_.emplace(value, ~static_cast<Register>(program.constants.size()));
  if (is_new) program.constants.emplace_back().fill(value);
  return entry->second;
}

Register ProgramBuilder::special(Variant variant, std::uint64_t number) {
  const Register value = temporary();
  emit_unguarded({.op = Op::special, .variant = variant, .results = {value}, .number = number});
  return value;
}

Register ProgramBuilder::special_register(const Operand& operand) {
  using enum Variant;
  static const std::map<std::string_view, Variant> with_axes{
      {"%tid", thread},
      {"%ntid", threads},
      {"%ctaid", block},
      {"%nctaid", blocks},
      {"%clusterid", cluster},
      {"%nclusterid", clusters},
      {"%cluster_ctaid", block_in_cluster},
      {"%cluster_nctaid", blocks_in_cluster}};
  static const std::map<std::string_view, Variant> scalars{
      {"%cluster_ctarank", rank_in_cluster},
      {"%cluster_nctarank", ranks_in_cluster},
      {"%is_explicit_cluster", explicit_cluster},
      {"%laneid", lane},
      {"%warpid", warp},
      {"%lanemask_eq", lanes_equal},
      {"%lanemask_lt", lanes_below},
      {"%lanemask_le", lanes_up_to},
      {"%lanemask_gt", lanes_above},
      {"%lanemask_ge", lanes_from},
      {"%smid", multiprocessor},
      {"%gridid", grid},
      {"%clock", clock},
      {"%clock64", clock},
      {"%clock_hi", clock_high},
      {"%globaltimer", clock},
      {"%globaltimer_lo", clock},
      {"%globaltimer_hi", clock_high},
      {"%dynamic_smem_size", dynamic_shared_bytes},
      {"%envreg1", workspace_high},
      {"%envreg2", workspace_low}};
  const std::string_view name = operand.name;
  const std::size_t axis = std::string_view(".x.y.z").find(operand.component);
  if (with_axes.contains(name) && operand.component.size() == 2 && axis != name.npos) {
    return special(with_axes.at(name), axis / 2);
  }
  if (scalars.contains(name)) return special(scalars.at(name), 0);
  if (name == "%nsmid") return constant(resident_multiprocessors);
  if (name == "%nwarpid") return constant(threads_per_multiprocessor / warp_size);
  if (module_.functions.contains(name)) {
    refuse("a pointer to a function", "call the function by its name");
  }
  refuse(fmt::format("'{}{}'", name, operand.component));
}

std::vector<Register> ProgramBuilder::rows_of(const Operand& operand) {
  const auto symbol = operand.kind == Operand::Kind::name ? find(operand.name) : std::nullopt;
  if (!symbol || symbol->kind != Symbol::Kind::registers) return {};
  std::vector<Register> rows;
  for (std::size_t row = 0; row < symbol->rows; ++row) {
    const bool is_named = row < 4 && operand.component == std::string{'.', "xyzw"[row]};
    if (is_named || operand.component.empty()) {
      rows.push_back(static_cast<Register>(symbol->value + row));
    }
  }
  return rows;
}

Register ProgramBuilder::source(const Operand& operand, int float_bits) {
  if (operand.kind == Operand::Kind::literal) return constant(operand.literal.encoded(float_bits));
  if (operand.kind != Operand::Kind::name) refuse("a vector or an address as this operand");
  const std::optional<Symbol> symbol = find(operand.name);
  if (symbol && symbol->kind == Symbol::Kind::memory) {
    return constant(symbol->value + operand.offset);
  }
  Register value = spare_register;
  if (!symbol) {
    value = special_register(operand);
  } else if (symbol->kind == Symbol::Kind::variable) {
    value = special(Variant::variable, symbol->value);
  } else {
    value = result(operand);
  }
  if (operand.offset != 0) value = compute("add.s64", {value, constant(operand.offset)});
  return operand.negated ? compute("xor.b32", {value, constant(1)}) : value;
}

Register ProgramBuilder::result(const Operand& operand) {
  if (operand.name == "_") return spare_register;
  const std::vector<Register> rows = rows_of(operand);
  if (rows.size() != 1) refuse(fmt::format("'{}' as a register of up to 64 bits", operand.name));
  return rows[0];
}

std::vector<Register> ProgramBuilder::sources(const Operand& operand, int float_bits) {
  std::vector<Register> rows = rows_of(operand);
  if (rows.size() > 1) return rows;
  if (operand.kind != Operand::Kind::list) return {source(operand, float_bits)};
  for (const Operand& part : operand.parts) rows.push_back(source(part, float_bits));
  return rows;
}

std::vector<Register> ProgramBuilder::results(const Operand& operand) {
  std::vector<Register> rows = rows_of(operand);
  if (rows.size() > 1) return rows;
  if (operand.kind != Operand::Kind::list) return {result(operand)};
  for (const Operand& part : operand.parts) rows.push_back(result(part));
  return rows;
}

void ProgramBuilder::set_address(Instruction& instruction, const Operand& operand) {
  if (operand.kind != Operand::Kind::address) refuse("an address without brackets");
  const auto symbol = operand.name.empty() ? std::nullopt : find(operand.name);
  if (symbol && symbol->kind != Symbol::Kind::registers) {
    instruction.space = symbol->space;
  } else if (instruction.space == Space::parameter && !frame.is_kernel) {
    instruction.space = Space::local;
  }
  const Operand base{
      .kind = Operand::Kind::name, .name = operand.name, .component = operand.component};
  instruction.sources.push_back(operand.name.empty() ? constant(0) : source(base));
  instruction.number = operand.offset;
}

Register ProgramBuilder::compute(std::string_view spelling,
                                 std::initializer_list<Register> operands) {
  const Register value = temporary();
  emit_unguarded(
      {.results = {value}, .sources = operands, .arithmetic = find_arithmetic(spelling).value()});
  return value;
}

void ProgramBuilder::emit(Instruction instruction) {
  instruction.guard = statement.guard;
  instruction.guard_negated = statement.guard_negated;
  emit_unguarded(std::move(instruction));
}

void ProgramBuilder::emit_unguarded(Instruction instruction) {
  // Ordering the code may add a branch after each instruction.
  if (program.code.size() >= max_kernel_instructions / 2) {
    refuse(fmt::format("a kernel of more than {} instructions", max_kernel_instructions / 2),
           "compile without -G, or unroll less");
  }
  instruction.ptx_line = statement.ptx_line;
  instruction.source = statement.source;
  program.code.push_back(std::move(instruction));
}

void ProgramBuilder::refuse(std::string_view what, std::string_view mend) const {
  throw Refusal(fmt::format("the simulator does not model {}, at {}; {}", what,
                            program.locate(statement),
                            mend.empty() ? "avoid it there, or check on real GPUs" : mend));
}

}  // namespace lockstep::sim
