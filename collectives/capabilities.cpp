#include "collectives/capabilities.hpp"

namespace lockstep {

std::string describe(const NamedType& type) {
  return name_of(type.dtype) + (type.name.empty() ? "" : " (" + type.name + ")");
}

std::vector<NamedType> Capabilities::all_types() {
  std::vector<NamedType> types;
  for (const DType dtype : every<DType>()) types.push_back({dtype});
  return types;
}

bool Capabilities::supports(Collective collective, const NamedType& type, Op op, int world) const {
  return contains(collectives, collective) && contains(types, type) &&
         (!reduces(collective) || contains(ops, op)) && world >= least_world && world <= most_world;
}

}  // namespace lockstep
