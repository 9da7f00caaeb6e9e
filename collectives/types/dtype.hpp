#pragma once

#include <cstddef>
#include <cstdint>

namespace lockstep {

// The plug-in ABI shares the numbering of these two, and of Collective.
enum class DType : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };
enum class Op : std::uint8_t { sum, prod, min, max, avg };

constexpr std::size_t size_of(DType dtype) {
  switch (dtype) {
    case DType::i8:
    case DType::u8: return 1;
    case DType::i16:
    case DType::u16:
    case DType::f16:
    case DType::bf16: return 2;
    case DType::i32:
    case DType::u32:
    case DType::f32: return 4;
    default: return 8;
  }
}

constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }

constexpr bool is_unsigned(DType dtype) {
  return dtype == DType::u8 || dtype == DType::u16 || dtype == DType::u32 || dtype == DType::u64;
}

}  // namespace lockstep
