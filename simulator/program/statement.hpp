#pragma once

#include <algorithm>

#include "simulator/program/builder.hpp"

namespace lockstep::sim {

/// One PTX instruction as it is written. A decoder takes the qualifiers that it understands, and
/// any that is left over makes the instruction one that is not modelled.
class Statement {
 public:
  Statement(ProgramBuilder& builder, std::string_view opcode,
            std::vector<std::string_view> qualifiers, ptx::Passage operands);

  std::string_view opcode() const { return opcode_; }
  const std::string& spelling() const { return spelling_; }

  bool take(std::string_view qualifier);
  /// Takes the first of these that it has, and returns what that one stands for.
  template <class Value>
  std::optional<Value> take_one(std::initializer_list<std::pair<std::string_view, Value>> choices) {
    for (const auto& [qualifier, value] : choices) {
      if (take(qualifier)) return value;
    }
    return std::nullopt;
  }
  ptx::Type take_type();
  std::optional<Scope> take_scope();
  Space take_space();
  /// Takes the qualifiers that only advise the caches.
  void take_cache_hints();
  void take_all() { qualifiers_.clear(); }

  /// Reads the operands. It refuses unless all qualifiers were taken, and the number is in range.
  std::vector<ptx::Operand> operands(std::size_t least, std::size_t most) const;
  std::vector<ptx::Operand> operands(std::size_t count) const { return operands(count, count); }

  [[noreturn]] void refuse() const;
  template <class Value>
  Value require(const std::optional<Value>& value) const {
    if (!value) refuse();
    return *value;
  }

 private:
  ProgramBuilder& builder_;
  std::string_view opcode_;
  std::vector<std::string_view> qualifiers_;
  ptx::Passage operands_;
  std::string spelling_;
  bool has_cache_policy_ = false;
};

/// Adds the instructions for any statement but a branch, a call or a return.
void decode(Statement& statement, ProgramBuilder& builder);

// These return false if the opcode is not of their kind.
bool decode_access(Statement& statement, ProgramBuilder& builder);
bool decode_synchronisation(Statement& statement, ProgramBuilder& builder);

}  // namespace lockstep::sim
