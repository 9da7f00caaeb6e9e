#include "simulator/arithmetic/fast_floating.hpp"

#include <cmath>

#include "simulator/arithmetic/float_formats.hpp"

namespace lockstep::sim::alu {
namespace {

template <Basic operation>
float on_host(float a, float b, float c) {
  if (operation == Basic::add) return a + b;
  if (operation == Basic::subtract) return a - b;
  if (operation == Basic::multiply) return a * b;
  if (operation == Basic::divide) return a / b;
  return std::fma(a, b, c);
}

template <Basic operation, bool ftz>
Word fast_f32(const Form&, Operands x) {
  const auto flush = [](Word word) { return ftz ? flush_f32(low32(word)) : low32(word); };
  return flush(canonical_f32(
      on_host<operation>(as_float(flush(x.a)), as_float(flush(x.b)), as_float(flush(x.c)))));
}

/// A float has over twice the precision of either 16-bit format, so rounding a sum or a product to
/// a float first does not change the result. That is not true of a fused multiply-add. A single
/// element is computed as a pair, since the bits above it do not matter.
template <Basic operation, float widen(std::uint32_t), std::uint32_t narrow(float)>
Word fast_halves(const Form&, Operands x) {
  const std::uint32_t a = low32(x.a), b = low32(x.b);
  return narrow(on_host<operation>(widen(a >> 16), widen(b >> 16), 0)) << 16 |
         narrow(on_host<operation>(widen(a), widen(b), 0));
}

/// Rounds to odd at each step, so that only the last rounding decides anything.
template <float widen(std::uint32_t), std::uint32_t narrow(float)>
Word fused_half(const Form&, Operands x) {
  const double product = double{widen(low32(x.a))} * widen(low32(x.b));
  const double sum = sum_rounded_to_odd(product, widen(low32(x.c)), Rounding::nearest_even);
  const auto nearest = static_cast<float>(sum);
  const bool overshot = std::abs(nearest) > std::abs(sum), inexact = nearest != sum;
  return narrow(as_float((std::bit_cast<std::uint32_t>(nearest) - Word{overshot}) | Word{inexact}));
}

template <Basic operation>
Loop f32_loop(const Form& form) {
  return form.ftz ? fast_loop<fast_f32<operation, true>> : fast_loop<fast_f32<operation, false>>;
}

template <Basic operation>
Loop unfused_loop(const Form& form) {
  if (form.type == f32) return f32_loop<operation>(form);
  if (form.ftz || form.type == f64) return nullptr;
  return form.type.element() == f16 ? fast_loop<fast_halves<operation, widen_f16, narrow_to_f16>>
                                    : fast_loop<fast_halves<operation, widen_bf16, narrow_to_bf16>>;
}

#ifdef __x86_64__
/// The first x86-64 processors had no fused multiply-add, so by default `std::fma` is a call.
template <bool ftz>
[[gnu::target("avx2,fma"), gnu::flatten]] void hardware_fma_loop(const Arithmetic& op,
                                                                 const Rows& rows, Lanes lanes) {
  fast_loop<fast_f32<Basic::fused, ftz>>(op, rows, lanes);
}
#endif

template <bool ftz>
Loop fused_loop() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return hardware_fma_loop<ftz>;
  }
#endif
  return fast_loop<fast_f32<Basic::fused, ftz>>;
}

}  // namespace

Loop find_fast_float_loop(Basic operation, const Form& form) {
  if (form.rounding != Rounding::nearest_even || form.sat || form.relu) return nullptr;
  switch (operation) {
    case Basic::add: return unfused_loop<Basic::add>(form);
    case Basic::subtract: return unfused_loop<Basic::subtract>(form);
    case Basic::multiply: return unfused_loop<Basic::multiply>(form);
    case Basic::fused:
      if (form.type == f32) return form.ftz ? fused_loop<true>() : fused_loop<false>();
      if (form.ftz || form.type == f64) return nullptr;
      return form.type.element() == f16
                 ? loop<each_element<fused_half<widen_f16, narrow_to_f16>>>
                 : loop<each_element<fused_half<widen_bf16, narrow_to_bf16>>>;
    case Basic::divide: return form.type == f32 ? f32_loop<Basic::divide>(form) : nullptr;
    default: return nullptr;
  }
}

}  // namespace lockstep::sim::alu
