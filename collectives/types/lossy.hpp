#pragma once

#include <optional>

#include "collectives/types/element.hpp"

namespace lockstep {

/// The format of the values that a compressed target sends.
enum class WireFormat : std::uint8_t { bf16, f16, f8e4m3, f8e5m2, int8, int4 };
const Spellings& spellings(WireFormat);

/// What a target declares about its compression. docs/compression.md says what follows from it.
struct Lossy {
  static constexpr std::size_t max_block = 1 << 16;
  static constexpr int max_roundings = 1024;

  WireFormat format = WireFormat::bf16;
  /// This many neighbouring elements share a scale. With 0, a format of 16 bits has no scale, an
  /// integer format has one for the whole buffer, and an fp8 format has either.
  std::size_t block = 0;
  /// The most times that any one input is rounded to the format. With 0, it depends on the world.
  int roundings = 0;

  int bits() const;
  /// The element type that has the same encoding, or nothing for an integer format.
  std::optional<DType> float_type() const;
  /// The largest magnitude that an integer format uses.
  int levels() const { return (1 << (bits() - 1)) - 1; }
  bool has_scale() const { return block > 0 || !float_type(); }
  bool may_have_scale() const { return block > 0 || bits() <= 8; }
  int roundings_in(int world) const { return roundings > 0 ? roundings : std::max(world, 2); }
  /// Whether such a call may lose precision. Any other is held to the ordinary bounds.
  bool covers(Collective collective, DType dtype, Op op) const;

  auto operator<=>(const Lossy&) const = default;
};

/// Reads text such as "int8:128". Throws UsageError if it is malformed.
Lossy parse_lossy(std::string_view text);
/// Returns the text that `parse_lossy` reads, which leaves out the roundings.
std::string spelling_of(const Lossy& lossy);
/// Returns the flags that declare it, such as "--lossy int8:128 --roundings 2".
std::string describe(const Lossy& lossy);

}  // namespace lockstep
