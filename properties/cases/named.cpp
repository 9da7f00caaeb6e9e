#include "properties/cases/named.hpp"
#include "collectives/core/mpi_reductions.hpp"

namespace lockstep {

void JudgedCalls::add(const Call& call, int world) {
  if (!call.moves_data(world) && (world > 1 || call.count == 0)) return;
  const NamedType type =
      find_mpi_type(call.type) != nullptr ? call.type : NamedType{call.type.dtype};
  kinds_.insert({call.collective, world, type, call.op, call.is_lossy()});
}

std::vector<std::string> JudgedCalls::missing(const NamedByUser& named) const {
  std::set<int> worlds;
  std::set<DType> dtypes;
  std::set<NamedType> types;
  std::set<Op> ops;
  std::set<Collective> collectives;
  bool lossy = false;
  for (const Kind& kind : kinds_) {
    if (!named.collectives.empty() && !contains(named.collectives, kind.collective)) continue;
    worlds.insert(kind.world);
    // A single rank only copies its input. That says nothing about a collective, a type or an
    // operator, unless the user asked for just one rank.
    if (kind.world == 1 && named.worlds != std::vector{1}) continue;
    collectives.insert(kind.collective);
    types.insert(kind.type);
    if (const std::optional<DType> dtype = value_type_of(kind.type)) dtypes.insert(*dtype);
    if (reduces(kind.collective)) ops.insert(kind.op);
    lossy = lossy || kind.lossy;
  }

  std::vector<std::string> words;
  const auto add_missing = [&](const auto& wanted, const auto& judged, const auto& describe) {
    for (const auto& item : wanted) {
      if (!judged.contains(item)) words.push_back(describe(item));
    }
  };
  add_missing(named.collectives, collectives, [](Collective c) { return name_of(c); });
  add_missing(named.worlds, worlds,
              [](int world) { return counted(static_cast<std::size_t>(world), "rank"); });
  add_missing(named.dtypes, dtypes, [](DType dtype) { return "type " + name_of(dtype); });
  add_missing(named.mpi_types, types, [](const NamedType& type) {
    return std::string("type ") + find_mpi_type(type)->word;
  });
  add_missing(named.ops, ops, [](Op op) { return "operator " + name_of(op); });
  if (named.lossy && !lossy) words.emplace_back("a call that --lossy covers");
  return words;
}

bool JudgedCalls::needs(const Case& tried, const NamedByUser& named) const {
  const std::size_t before = missing(named).size();
  if (before == 0) return false;
  JudgedCalls after = *this;
  for (const Call& call : tried.calls) after.add(call, tried.ranks);
  return after.missing(named).size() < before;
}

}  // namespace lockstep
