#include "simulator/program/statement.hpp"

#include <fmt/format.h>

namespace lockstep::sim {

Statement::Statement(ProgramBuilder& builder, std::string_view opcode,
                     std::vector<std::string_view> qualifiers, ptx::Passage operands)
    : builder_(builder),
      opcode_(opcode),
      qualifiers_(std::move(qualifiers)),
      operands_(operands),
      spelling_(opcode) {
  for (const std::string_view qualifier : qualifiers_) (spelling_ += '.') += qualifier;
}

bool Statement::take(std::string_view qualifier) {
  const auto found = std::ranges::find(qualifiers_, qualifier);
  if (found == qualifiers_.end()) return false;
  qualifiers_.erase(found);
  return true;
}

ptx::Type Statement::take_type() {
  for (const std::string_view qualifier : qualifiers_) {
    if (const auto type = ptx::find_type(qualifier)) {
      take(qualifier);
      return *type;
    }
  }
  refuse();
}

std::optional<Scope> Statement::take_scope() {
  using enum Scope;
  return take_one<Scope>({{"cta", block}, {"cluster", cluster}, {"gpu", gpu}, {"sys", system}});
}

Space Statement::take_space() {
  using enum Space;
  return take_one<Space>({{"global", global},
                          {"const", global},
                          {"shared", shared},
                          {"shared::cta", shared},
                          {"shared::cluster", shared},
                          {"local", local},
                          {"param", parameter},
                          {"param::entry", parameter},
                          {"param::func", parameter}})
      .value_or(generic);
}

void Statement::take_cache_hints() {
  has_cache_policy_ = take("L2::cache_hint");
  std::erase_if(qualifiers_, [](std::string_view word) {
    return word.starts_with("L1::") || word.starts_with("L2::") || word == "ca" || word == "cg" ||
           word == "cs" || word == "lu" || word == "wb" || word == "wt";
  });
}

std::vector<ptx::Operand> Statement::operands(std::size_t least, std::size_t most) const {
  if (!qualifiers_.empty()) refuse();
  std::vector<ptx::Operand> operands;
  for (ptx::Lexer lexer(operands_); !lexer.at(ptx::Token::Kind::end);) {
    if (operands.size() > most) refuse();
    if (!operands.empty()) lexer.expect(",");
    operands.push_back(ptx::read_operand(lexer));
  }
  if (has_cache_policy_ && !operands.empty()) operands.pop_back();
  if (operands.size() < least || operands.size() > most) refuse();
  return operands;
}

void Statement::refuse() const {
  builder_.refuse(fmt::format("the instruction '{:.100}'", spelling_),
                  opcode_ == "multimem"
                      ? "use the variant that reads its peers' pointers, or check on real GPUs"
                      : "");
}

}  // namespace lockstep::sim
