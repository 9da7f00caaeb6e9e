#include "collectives/core/capabilities.hpp"

namespace lockstep {

std::string describe(const NamedType& type) {
  return name_of(type.dtype) + (type.name.empty() ? "" : " (" + type.name + ")");
}

std::vector<NamedType> Capabilities::all_types() {
  std::vector<NamedType> types;
  for (const DType dtype : every<DType>()) types.push_back({dtype});
  return types;
}

std::string Capabilities::exceeded_limit(Collective collective, const NamedType& type, Op op,
                                         int world, std::size_t count) const {
  const auto ranks = [](int number) { return counted(static_cast<std::size_t>(number), "rank"); };
  if (!contains(collectives, collective)) return "it has no " + name_of(collective);
  if (!contains(types, type)) return "it has no " + describe(type);
  if (reduces(collective) && !contains(ops, op)) return "it has no " + name_of(op);
  if (world < min_ranks) return "it needs at least " + ranks(min_ranks);
  if (world > max_ranks) return "it takes at most " + ranks(max_ranks);
  return count > max_count ? "it takes at most " + counted(max_count, "element") : "";
}

}  // namespace lockstep
