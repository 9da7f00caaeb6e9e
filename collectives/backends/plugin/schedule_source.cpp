#include "collectives/backends/plugin/schedule_source.hpp"

#include <cstring>

#include <fmt/core.h>

#include "collectives/msccl/lowering.hpp"
#include "collectives/msccl/prover.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep {
namespace {

Algorithm algorithm_of(const Definition& definition) {
  return {.name = definition.name,
          .all_reduce = definition.all_reduce,
          .reduce_scatter = definition.reduce_scatter,
          .all_gather = definition.all_gather,
          .broadcast = definition.broadcast,
          .all_to_all = definition.all_to_all,
          .reduce = definition.reduce,
          .gather = definition.gather,
          .scatter = definition.scatter,
          .send_recv = definition.send_recv,
          .claim = definition.claim,
          .steps = definition.steps,
          .supports_world = definition.supports_world,
          .exchanges_in_place = definition.exchanges_in_place};
}

/// A `Definition` of version 1 ends sooner, so an array of them has a shorter stride.
std::vector<Definition> definitions_in(const Definitions& list) {
  const std::size_t size =
      list.version == 1 ? offsetof(Definition, all_to_all) : sizeof(Definition);
  std::vector<Definition> all(list.count);
  for (std::size_t i = 0; i < all.size(); ++i)
    std::memcpy(static_cast<void*>(&all[i]),
                reinterpret_cast<const std::byte*>(list.first) + i * size, size);
  return all;
}

}  // namespace

ScheduleSource ScheduleSource::read(const std::string& path) {
  const auto program = std::make_shared<const msccl::Program>(msccl::read_program(path));
  ScheduleSource source(msccl::lower(program));
  source.program_ = program;
  return source;
}

std::optional<ScheduleSource> ScheduleSource::load(const std::string& path,
                                                   const std::string& name) {
  const SharedLibrary library(path);
  void* entry = library.find("lockstep_schedules");
  if (entry == nullptr) return std::nullopt;
  const Definitions& list = *reinterpret_cast<const Definitions* (*)()>(entry)();
  if (list.version == 0 || list.version > Definitions::present_version) {
    throw UsageError(
        fmt::format("'{}' has schedules of version {}, and this Lockstep reads 1 to {}", path,
                    list.version, Definitions::present_version));
  }
  std::vector<std::string> names;
  for (const Definition& definition : definitions_in(list)) {
    if (definition.name == nullptr)
      throw UsageError(fmt::format("'{}' has a schedule with no name", path));
    names.emplace_back(definition.name);
    if (name != definition.name && !(name.empty() && list.count == 1)) continue;
    ScheduleSource source(algorithm_of(definition));
    if (source.extent().collectives.empty())
      throw UsageError(fmt::format("{}: '{}' defines no collective", path, definition.name));
    return source;
  }
  if (library.find("lockstep_plugin_targets") != nullptr) return std::nullopt;
  if (!name.empty()) throw UsageError(path + ": " + unknown_word("schedule", name, names));
  throw UsageError(fmt::format("'{0}' has several schedules; write {0}:NAME with one of {1}", path,
                               joined(names)));
}

ScheduleExtent ScheduleSource::extent() const {
  ScheduleExtent extent{.collectives = every<Collective>(),
                        .built_in = algorithm_.built_in,
                        .exchanges_in_place = algorithm_.exchanges_in_place};
  std::erase_if(extent.collectives, [&](Collective each) { return !algorithm_.emitter(each); });
  if (program_) extent.own_shapes = program_->shapes();
  if (program_ && !program_->collective) extent.unknown_collective = program_->collective_name;
  return extent;
}

Proof ScheduleSource::prove(const Shape& shape, const ProofOptions& options) const {
  if (!program_) return lockstep::prove(algorithm_, shape, options);
  if (!contains(program_->shapes(), shape)) return {.status = Proof::Status::unsupported};
  return msccl::prove(*program_, shape, options);
}

}  // namespace lockstep
