#include "collectives/types/lossy.hpp"

#include <charconv>

#include <fmt/core.h>

namespace lockstep {

const Spellings& spellings(WireFormat) {
  static const Spellings known{"wire format",
                               {"bf16", "f16", "f8e4m3", "f8e5m2", "int8", "int4"},
                               {{"bfloat16", "bf16"},
                                {"float16", "f16"},
                                {"fp16", "f16"},
                                {"half", "f16"},
                                {"i8", "int8"},
                                {"i4", "int4"}}};
  return known;
}

std::optional<DType> Lossy::float_type() const {
  switch (format) {
    case WireFormat::bf16: return DType::bf16;
    case WireFormat::f16: return DType::f16;
    case WireFormat::f8e4m3: return DType::f8e4m3;
    case WireFormat::f8e5m2: return DType::f8e5m2;
    case WireFormat::int8:
    case WireFormat::int4: break;
  }
  return std::nullopt;
}

int Lossy::bits() const {
  if (const auto type = float_type()) return info_of(*type).bits;
  return format == WireFormat::int8 ? 8 : 4;
}

bool Lossy::covers(Collective collective, DType dtype, Op op) const {
  return reduces(collective) && (op == Op::sum || op == Op::avg) && is_float(dtype) &&
         size_of(dtype) >= 2 && (block > 0 || float_type() != dtype);
}

Lossy parse_lossy(std::string_view text) {
  const std::size_t colon = text.find(':');
  Lossy lossy{parse<WireFormat>(text.substr(0, colon))};
  if (colon == std::string_view::npos) return lossy;
  const std::string_view block = text.substr(colon + 1);
  const auto [end, error] = std::from_chars(block.begin(), block.end(), lossy.block);
  if (error != std::errc() || end != block.end() || lossy.block == 0 ||
      lossy.block > Lossy::max_block) {
    throw UsageError(fmt::format("the block must be from 1 to {} elements, as in {}:128, not '{}'",
                                 Lossy::max_block, name_of(lossy.format),
                                 printable(block.substr(0, 40))));
  }
  return lossy;
}

std::string spelling_of(const Lossy& lossy) {
  return name_of(lossy.format) + (lossy.block > 0 ? fmt::format(":{}", lossy.block) : "");
}

std::string describe(const Lossy& lossy) {
  return "--lossy " + spelling_of(lossy) +
         (lossy.roundings > 0 ? fmt::format(" --roundings {}", lossy.roundings) : "");
}

}  // namespace lockstep
