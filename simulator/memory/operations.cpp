#include "simulator/memory/operations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lockstep::sim {
namespace {

std::string index_text(Dim3 index, Dim3 extent) {
  if (extent.z > 1) return fmt::format("({},{},{})", index.x, index.y, index.z);
  return extent.y > 1 ? fmt::format("({},{})", index.x, index.y) : fmt::to_string(index.x);
}

}  // namespace

Dim3 coordinates_in(Dim3 extent, std::uint64_t number) {
  return {static_cast<std::uint32_t>(number % extent.x),
          static_cast<std::uint32_t>(number / extent.x % extent.y),
          static_cast<std::uint32_t>(number / extent.x / extent.y)};
}

Dim3 Operation::index_of_block(std::uint32_t number) const {
  const Dim3 clusters{grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z};
  const Dim3 outer = coordinates_in(clusters, number / cluster.size());
  const Dim3 inner = coordinates_in(cluster, number % cluster.size());
  return {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y,
          outer.z * cluster.z + inner.z};
}

OperationId Operations::add(const Operation& operation) {
  table_.push_back(operation);
  return first_ + static_cast<OperationId>(table_.size() - 1);
}

void Operations::forget_all() {
  first_ += static_cast<OperationId>(table_.size());
  table_.clear();
}

Scope Operations::distance(const Stamp& a, const Stamp& b) const {
  const Operation& first = (*this)[a.operation];
  if (a.operation != b.operation) {
    return first.gpu == (*this)[b.operation].gpu ? Scope::gpu : Scope::system;
  }
  if (a.block() == b.block()) return Scope::block;
  const std::uint64_t blocks = first.cluster.size();
  return a.block() / blocks == b.block() / blocks ? Scope::cluster : Scope::gpu;
}

bool Operations::are_mutually_strong(const Access& a, const Access& b) const {
  if (!a.is_strong || !b.is_strong) return false;
  const auto narrower = static_cast<Scope>(std::min<unsigned>(a.scope, b.scope));
  return narrower == Scope::system || narrower >= distance(a, b);
}

int Operations::launches_before(OperationId id) const {
  const Operation& own = (*this)[id];
  return static_cast<int>(std::count_if(table_.data(), &own, [&](const Operation& other) {
    return other.program == own.program && other.gpu == own.gpu;
  }));
}

std::string Operations::who(const Stamp& stamp) const {
  const Operation& operation = (*this)[stamp.operation];
  if (!operation.program) return fmt::format("{} on rank {}", operation.name, operation.gpu);
  const Dim3 thread = coordinates_in(operation.block, stamp.thread % (1U << thread_bits));
  return fmt::format("rank {}, block {}, thread {}", operation.gpu,
                     index_text(operation.index_of_block(stamp.block()), operation.grid),
                     index_text(thread, operation.block));
}

std::string Operations::describe(const Stamp& stamp, std::uint32_t pc,
                                 std::string_view verb) const {
  const Program* const program = (*this)[stamp.operation].program;
  if (!program) return fmt::format("{} {}", who(stamp), verb);
  return fmt::format("{} {} at {}", who(stamp), verb, program->locate(program->code[pc]));
}

std::string Operations::describe_byte(const Access& access, int byte, std::string_view verb) const {
  Stamp stamp = access;
  if (const Program* const program = (*this)[access.operation].program) {
    const int from_first = byte - std::countr_zero(static_cast<unsigned>(access.bytes));
    stamp.thread += static_cast<std::uint32_t>(static_cast<std::size_t>(from_first) /
                                               program->code[access.pc].bytes());
  }
  return describe(stamp, access.pc, verb);
}

std::string Operations::site_of(const Access& access) const {
  const Operation& operation = (*this)[access.operation];
  if (!operation.program) return std::string(operation.name);
  // Without the kernel's name, so that a template's instances share their sites.
  const std::string place = operation.program->locate(operation.program->code[access.pc]);
  return place.starts_with("PTX line") ? place : place.substr(0, place.find(" in "));
}

std::string_view name_of(Scope scope) {
  constexpr std::string_view names[]{"block", "cluster", "GPU", "system"};
  return names[static_cast<int>(scope)];
}

}  // namespace lockstep::sim
