#include "simulator/arithmetic/arithmetic.hpp"

#include <type_traits>

#include "simulator/arithmetic/opcodes.hpp"

namespace lockstep::sim {

static_assert(std::is_trivially_copyable_v<Arithmetic>);

std::optional<Arithmetic> find_arithmetic(std::string_view spelling) {
  const std::string_view name = spelling.substr(0, spelling.find('.'));
  for (const auto table : {alu::integer_opcodes(), alu::bit_opcodes(), alu::float_opcodes(),
                           alu::comparison_opcodes(), alu::conversion_opcodes()}) {
    for (const alu::Opcode& opcode : table) {
      if (opcode.name != name) continue;
      alu::Qualifiers qualifiers(spelling.substr(name.size()));
      Arithmetic op{.sources = opcode.sources};
      opcode.decode(qualifiers, op);
      if (qualifiers.understood()) return op;
    }
  }
  return std::nullopt;
}

}  // namespace lockstep::sim
