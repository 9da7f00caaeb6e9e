#pragma once

#include <map>
#include <unordered_map>

#include "simulator/program/program.hpp"
#include "simulator/ptx/operand.hpp"

namespace lockstep::sim {

/// What a name in a kernel stands for.
struct Symbol {
  enum class Kind : std::uint8_t { registers, memory, variable };

  Kind kind = Kind::registers;
  /// The first register, the offset within `space`, or the index among `Program::variables`.
  std::uint64_t value = 0;
  Space space = Space::global;
  std::size_t rows = 1;  ///< A vector takes several rows, and a 128-bit register takes two.
  std::size_t numbered = 0;
  std::size_t bytes = 0;
};

/// Holds a program while it is being decoded, and turns operands into its registers.
class ProgramBuilder {
 public:
  using Names = std::unordered_map<std::string_view, Symbol>;

  /// The names and the local memory of the function that is being decoded.
  struct Frame {
    std::vector<Names> scopes{};
    std::size_t local_bytes = 0;
    bool is_kernel = false;
  };

  explicit ProgramBuilder(const ptx::Module& module) : module_(module) {}

  /// Gives a variable its place, and its name in the innermost scope.
  void declare(const ptx::Variable& variable);
  std::optional<Symbol> find(std::string_view name);

  Register temporary(std::size_t count = 1);
  Register constant(std::uint64_t value);
  /// Returns a register that holds the operand, after adding any instruction that is needed for it.
  Register source(const ptx::Operand& operand, int float_bits = 0);
  Register result(const ptx::Operand& operand);
  /// Splits a vector, or a 128-bit register, into its parts. A scalar has one part.
  std::vector<Register> sources(const ptx::Operand& operand, int float_bits = 0);
  std::vector<Register> results(const ptx::Operand& operand);
  /// Sets the instruction's address, and narrows its space if a variable's name tells it.
  void set_address(Instruction& instruction, const ptx::Operand& operand);
  Register compute(std::string_view spelling, std::initializer_list<Register> operands);

  /// Adds an instruction under the present statement's guard.
  void emit(Instruction instruction);
  void emit_unguarded(Instruction instruction);
  /// Throws a Refusal that names the present statement's line and the kernel.
  [[noreturn]] void refuse(std::string_view what, std::string_view mend = {}) const;

  Program program;
  Frame frame;
  Instruction statement;  ///< Only its guard and its lines are used.

 private:
  Symbol place_shared(const ptx::Variable& variable);
  std::vector<Register> rows_of(const ptx::Operand& operand);
  Register special(Variant variant, std::uint64_t number);
  Register special_register(const ptx::Operand& operand);

  const ptx::Module& module_;
  std::unordered_map<std::uint64_t, Register> constants_;
  Names module_names_;
  /// By where each is declared, since all inlined copies of a function share its variables.
  std::map<const char*, Symbol> shared_;
};

}  // namespace lockstep::sim
