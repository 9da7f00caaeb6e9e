#pragma once

#include <string>
#include <vector>

#include "collectives/types/element.hpp"

namespace lockstep {

/// The most ranks that a run may have.
constexpr int max_world = 512;

/// An element type under one of a library's names for it.
struct NamedType {
  DType dtype = DType::f32;
  std::string name{};  ///< Such as "MPI_UNSIGNED_LONG"; empty for the library's usual name.

  auto operator<=>(const NamedType&) const = default;
};

/// "u64", or "u64 (MPI_UNSIGNED_LONG)".
std::string describe(const NamedType& type);

/// What a target supports and what it promises. Identical replicas are asked of every target.
struct Capabilities {
  std::vector<Collective> collectives = every<Collective>();
  std::vector<NamedType> types = all_types();
  std::vector<Op> ops = every<Op>();
  int least_world = 1;
  int most_world = max_world;
  std::size_t most_count = SIZE_MAX;
  bool splits = false;       ///< It can make other communicators from its ranks.
  bool strict_mode = false;  ///< It honours `Conditions::strict`.
  bool on_gpu = false;       ///< Its buffers are in device memory.
  /// As NCCL does: each input is scaled before the sum, so even exact inputs round in it.
  bool prescales_average = false;

  bool repeatable = false;        ///< Promise: the same inputs give the same bits every time.
  bool exact_arithmetic = false;  ///< Promise: integer overflow wraps, and subnormals are kept.
  std::string algorithm{};  ///< Promise: exactly the traffic that this built-in algorithm claims.

  static std::vector<NamedType> all_types();
  /// Such as "it has no bf16"; empty if the call is within all limits.
  std::string limit_against(Collective collective, const NamedType& type, Op op, int world,
                            std::size_t count) const;
};

}  // namespace lockstep
