#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "simulator/arithmetic/form.hpp"

// The PTX instructions that compute a value from registers, and touch nothing else.
namespace lockstep::sim {

constexpr int warp_size = 32;

/// A set of the lanes of a warp, with one bit for each.
using Lanes = std::uint32_t;
constexpr Lanes all_lanes = ~Lanes{0};

/// One register, with its value in each lane. The bits above the register's width are undefined, so
/// an instruction must ignore them. A predicate is its lowest bit.
using Row = std::array<std::uint64_t, warp_size>;

/// The registers of one instruction. A result may be the same row as a source. No pointer is null:
/// those that the instruction does not name point to a spare row.
struct Rows {
  Row* result;
  Row* second_result;  ///< The `q` of `setp`'s "p|q".
  std::array<const Row*, 4> sources;
  Row* carry;  ///< The condition code of `add.cc`, `addc` and their like.
};

/// One spelling of an instruction, such as "fma.rn.ftz.f32", ready to run.
struct Arithmetic {
  /// Computes the results in the given lanes, and leaves the other lanes as they are. The
  /// calling thread must have the default floating-point environment.
  void (*run)(const Arithmetic&, const Rows&, Lanes) = nullptr;
  int sources = 0;
  /// For each source, 32 or 64 if it is an f32 or an f64, and else 0. It says how to encode a
  /// floating-point literal.
  std::array<std::uint8_t, 4> float_bits{};
  alu::Form form{};  ///< What `run` needs to know of the qualifiers.
};

/// Returns nothing if the spelling is not arithmetic, or has a qualifier that is not modelled.
std::optional<Arithmetic> find_arithmetic(std::string_view spelling);

}  // namespace lockstep::sim
