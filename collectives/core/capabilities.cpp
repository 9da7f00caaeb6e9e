#include "collectives/core/capabilities.hpp"
#include <fmt/core.h>
#include "collectives/core/mpi_reductions.hpp"

namespace lockstep {

std::string describe(const NamedType& type) {
  if (const MpiType* own = find_mpi_type(type)) return fmt::format("{} ({})", own->word, type.name);
  return name_of(type.dtype) + (type.name.empty() ? "" : " (" + type.name + ")");
}

std::vector<NamedType> Capabilities::all_types() {
  std::vector<NamedType> types;
  for (const DType dtype : every<DType>()) types.push_back({dtype});
  return types;
}

bool Capabilities::has_world(int world) const {
  return world >= min_ranks && world <= max_ranks && (worlds.empty() || contains(worlds, world));
}

bool Capabilities::takes(Collective collective, const NamedType& type, Op op) const {
  if (!is_arithmetic(effective_op(collective, op)))
    return mpi_interface && collective == Collective::all_reduce && is_mpi_reduction(type, op);
  return contains(types, type) && (!reduces(collective) || contains(ops, op));
}

std::vector<std::string> Capabilities::left_out() const {
  std::vector<std::string> phrases;
  if (mpi_interface && !splits) phrases.emplace_back("communicators other than MPI_COMM_WORLD");
  for (const Collective collective : collectives) {
    if (!works_in_place(collective)) phrases.push_back(name_of(collective) + " in place");
  }
  if (!worlds.empty()) phrases.push_back("worlds other than " + number_ranges(worlds));
  if (limits.min_count > 0) phrases.push_back("counts below " + with_commas(limits.min_count));
  if (limits.count_multiple > 1)
    phrases.push_back("counts that are not multiples of " + with_commas(limits.count_multiple));
  if (limits.size_multiple > 1)
    phrases.push_back("sizes that are not multiples of " + counted(limits.size_multiple, "byte"));
  if (limits.alignment > 1)
    phrases.push_back("buffers that are not aligned to " + counted(limits.alignment, "byte"));
  return phrases;
}

std::string Capabilities::exceeded_limit(Collective collective, const NamedType& type, Op op,
                                         int world, std::size_t count) const {
  const auto ranks = [](int number) { return counted(static_cast<std::size_t>(number), "rank"); };
  if (!contains(collectives, collective)) return "it has no " + name_of(collective);
  if (!takes(collective, type, op))
    return "it has no " + (contains(types, type) ? name_of(op) : describe(type));
  if (world < min_ranks) return "it needs at least " + ranks(min_ranks);
  if (world > max_ranks) return "it takes at most " + ranks(max_ranks);
  if (!has_world(world)) return "it runs only in worlds of " + number_ranges(worlds);
  if (count > max_count) return "it takes at most " + counted(max_count, "element");
  return limits.exceeded_by(type.dtype, count);
}

}  // namespace lockstep
