#include <cuda_fp8.h>

#include <algorithm>
#include <cmath>

#include "simulator/conformance/twins.cuh"

namespace lockstep::conformance {

using u8 = std::uint8_t;
using s8 = std::int8_t;
using u16 = std::uint16_t;
using s16 = std::int16_t;
using u32 = std::uint32_t;
using s32 = std::int32_t;
using u64 = unsigned long long;
using s64 = long long;
using u128 = unsigned __int128;
using s128 = __int128;
using f16 = __half;
using f16x2 = __half2;
using bf16 = __nv_bfloat16;
using bf16x2 = __nv_bfloat162;
using Exact = long double;

/// Defines a function of one instruction, whose three operands are all 32-bit registers.
#define PTX(name, Type, kind, text)                          \
  __device__ Type name(Type a, Type b = 0, Type c = 0) {     \
    Type d;                                                  \
    asm(text ";" : "=" kind(d) : kind(a), kind(b), kind(c)); \
    return d;                                                \
  }

PTX(add_ftz, float, "f", "add.rn.ftz.f32 %0, %1, %2")
PTX(mul_ftz, float, "f", "mul.rz.ftz.f32 %0, %1, %2")
PTX(max_ftz, float, "f", "max.ftz.f32 %0, %1, %2")
PTX(equal_ftz, float, "f", "set.eq.ftz.f32.f32 %0, %1, %2")
PTX(select_by_sign, float, "f", "slct.f32.f32 %0, %1, %2, %3")
PTX(div_full, float, "f", "div.full.f32 %0, %1, %2")
PTX(rcp_approx, float, "f", "rcp.approx.f32 %0, %1")
PTX(sqrt_approx, float, "f", "sqrt.approx.f32 %0, %1")
PTX(ex2_approx, float, "f", "ex2.approx.f32 %0, %1")
PTX(tanh_approx, float, "f", "tanh.approx.f32 %0, %1")
PTX(add_sat, s32, "r", "add.sat.s32 %0, %1, %2")
PTX(pack_s16, s32, "r", "cvt.pack.sat.s16.s32 %0, %1, %2")
PTX(field, u32, "r", "bfe.u32 %0, %1, %2, %3")
PTX(majority, u32, "r", "lop3.b32 %0, %1, %2, %3, 0xe8")
PTX(carry_of, u32, "r", "add.cc.u32 %0, %1, %2; addc.u32 %0, 0, 0")
PTX(borrow_of, u32, "r", "sub.cc.u32 %0, %1, %2; subc.u32 %0, 0, 0")

__host__ __device__ u128 wide(u64 high, u64 low) { return u128{high} << 64 | low; }
__host__ __device__ u64 folded(u128 x) {
  return static_cast<u64>(x >> 64) * 3 + static_cast<u64>(x);
}
__host__ __device__ float within_pi(float x) { return fabsf(x) < 3.14F ? x : 1; }

float flushed(float x) { return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x; }

/// Unlike `fmax`, this says which zero is larger.
template <class Float>
Float larger(Float a, Float b) {
  return std::isnan(a) || b > a || (a == b && std::signbit(a)) ? b : a;
}

template <class Integer>
Integer saturated(Exact x, Integer if_nan = 0) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(x)) return if_nan;
  return static_cast<Integer>(std::clamp<Exact>(std::nearbyint(x), Limits::min(), Limits::max()));
}

/// Returns the sum of `term(i)` for each i below `count`.
template <class Term>
u64 sum_of(int count, Term term) {
  u64 sum = 0;
  for (int i = 0; i < count; ++i) sum += static_cast<u64>(term(i));
  return sum;
}

u64 reversed(u64 a) {
  return sum_of(64, [&](int i) { return (a >> i & 1) << (63 - i); });
}

u64 permuted(u32 a, u32 b, u32 c) {
  return sum_of(
      4, [&](int i) { return (wide(0, u64{b} << 32 | a) >> 8 * (c >> 4 * i & 7) & 255) << 8 * i; });
}

u64 byte_products(s32 a, s32 b) {
  return sum_of(4, [&](int i) { return s8(a >> 8 * i) * s8(b >> 8 * i); });
}

u64 byte_distances(u32 a, u32 b) {
  return sum_of(4, [&](int i) { return std::abs(u8(a >> 8 * i) - u8(b >> 8 * i)); });
}

void add_integer_cases(std::vector<Case>& cases) {
  SAME(u32, u32, a * b + c - (a ^ ~b));
  SAME(u64, u64, a * b + c - (a | b));
  SAME(s16, s16, a * b - (c >> 3));
  SAME(s64, s32, s64{a} * b + c);
  SAME(u64, u32, u64{a} * b + c);
  SAME(u32, u32, b == 0 ? 0 : a / b + a % b * c + a / 7);
  SAME(s32, s32, b == 0 || b == -1 ? 0 : (a / b) ^ (a % b) ^ (c / 10));
  SAME(s64, s64, b == 0 || b == -1 ? 0 : (a / b) ^ (a % b) ^ (c / 10));
  SAME(u32, u32, (a << b % 32) ^ (a >> c % 32) ^ (s32(b) >> c % 32));
  SAME(u64, u64, (a << b % 64) ^ (a >> c % 64) ^ (s64(b) >> c % 64));
  SAME(s32, s32, a < b ? max(b, c) : u32(a) <= u32(c) ? min(b, c) : s8(c));
  SAME(s64, s64, a < b ? max(b, c) : u64(a) <= u64(c) ? min(b, c) : s16(c));
  SAME(u64, u64, folded(wide(a, b) * wide(b, c) + wide(c, a) - wide(b, a)));
  SAME(u64, u64, folded(wide(a, b) / wide(c >> 9, a | 1) + (s128(wide(a, b)) >> c % 128)));
  SAME(u64, u64, folded(s128(wide(a, b)) % s128(wide(c >> b % 64, c | 1) >> 1 | 1)));
  SAME(double, u64, s128(wide(a, b)));
  TWINS(s32, s32, __mulhi(a, b), s64{a} * b >> 32);
  TWINS(s64, s64, __mul64hi(a, b), s128{a} * b >> 64);
  TWINS(u32, u32, __umul24(a, b), (a & 0xffffff) * (b & 0xffffff));
  TWINS(u32, u32, __usad(a, b, c), std::max(a, b) - std::min(a, b) + c);
  TWINS(s32, u64, __popcll(a), __builtin_popcountll(a));
  TWINS(s32, s32, __clz(a), a == 0 ? 32 : __builtin_clz(a));
  TWINS(s32, s64, __ffsll(a), __builtin_ffsll(a));
  TWINS(u64, u64, __brevll(a), reversed(a));
  TWINS(u32, u32, __byte_perm(a, b, c), permuted(a, b, c));
  TWINS(u32, u32, __funnelshift_l(a, b, c), (u64{b} << 32 | a) << c % 32 >> 32);
  TWINS(u32, u32, __funnelshift_rc(a, b, c), (u64{b} << 32 | a) >> std::min(c, 32U));
  TWINS(s32, s32, __dp4a(a, b, c), byte_products(a, b) + c);
  TWINS(u32, u32, __vsadu4(a, b), byte_distances(a, b));
  SAME(u32, u32, __vimax3_s16x2_relu(a, b, c));
  TWINS(s32, s32, add_sat(a, b), saturated<s32>(s64{a} + b));
  TWINS(u32, s32, pack_s16(a, b), u32(saturated<s16>(a)) << 16 | u16(saturated<s16>(b)));
  TWINS(u32, u32, field(a, b % 40, c % 40), u64{a} >> b % 40 & ((u64{1} << c % 40) - 1));
  TWINS(u32, u32, majority(a, b, c), (a & b) | (a & c) | (b & c));
  TWINS(u32, u32, carry_of(a, b) - 2 * borrow_of(b, c), (a + b < a) + 2 * (b < c));
}

#define IN_ROUNDING(r, mode)                                                                \
  TWINS(float, float, __fadd_##r(a, b), a + b).host_rounding = mode;                        \
  TWINS(float, float, __fmul_##r(a, b), a* b).host_rounding = mode;                         \
  TWINS(float, float, __fmaf_##r(a, b, c), std::fma(a, b, c)).host_rounding = mode;         \
  TWINS(float, float, __fdiv_##r(a, b), a / b).host_rounding = mode;                        \
  TWINS(float, float, __fsqrt_##r(a), std::sqrt(a)).host_rounding = mode;                   \
  TWINS(double, double, __dadd_##r(a, b), a + b).host_rounding = mode;                      \
  TWINS(double, double, __fma_##r(a, b, c), std::fma(a, b, c)).host_rounding = mode;        \
  TWINS(double, double, __ddiv_##r(a, b), a / b).host_rounding = mode;                      \
  TWINS(float, double, __double2float_##r(a), a).host_rounding = mode;                      \
  TWINS(float, s64, __ll2float_##r(a), a).host_rounding = mode;                             \
  TWINS(s32, float, __float2int_##r(a), saturated<s32>(a)).host_rounding = mode;            \
  TWINS(u64, double, __double2ull_##r(a), saturated(a, u64{1} << 63)).host_rounding = mode; \
  SAME(f16, float, __float2half_##r(a));                                                    \
  SAME(bf16, float, __float2bfloat16_##r(a))

void add_float_cases(std::vector<Case>& cases) {
  IN_ROUNDING(rn, FE_TONEAREST);
  IN_ROUNDING(rz, FE_TOWARDZERO);
  IN_ROUNDING(rd, FE_DOWNWARD);
  IN_ROUNDING(ru, FE_UPWARD);
  SAME(double, float, a);
  SAME(float, float, copysignf(a, b) - fabsf(c));
  SAME(float, float, floorf(a) + ceilf(b) * rintf(c));
  SAME(float, float, fmodf(a, b));
  SAME(double, double, sqrt(a) * trunc(b));
  SAME(s32, float, (a < b) + 2 * (a >= c) + 4 * (b != c) + 8 * !(b > c) + 16 * (a == b));
  SAME(s32, double, (a < b) + 2 * (a >= c) + 4 * (b != c) + 8 * !(b > c) + 16 * (a == b));
  TWINS(float, float, fmaxf(a, b), larger(a, b));
  TWINS(double, double, fmin(a, b), -larger(-a, -b));
  TWINS(float, float, __saturatef(a), a > 0 ? std::min(a, 1.0F) : 0);
  TWINS(float, float, add_ftz(a, b), flushed(flushed(a) + flushed(b)));
  TWINS(float, float, mul_ftz(a, b), flushed(flushed(a) * flushed(b))).host_rounding =
      FE_TOWARDZERO;
  TWINS(float, float, max_ftz(a, b), larger(flushed(a), flushed(b)));
  TWINS(float, float, equal_ftz(a, b), flushed(a) == flushed(b));
  TWINS(float, float, select_by_sign(a, b, c), c >= 0 ? a : b);
}

#define IN_HALVES(Half, Pair)                            \
  SAME(float, Half, a).exhaustive = true;                \
  SAME(Half, Half, __hadd(a, b)).exhaustive = true;      \
  SAME(Half, Half, __hmul(a, b));                        \
  SAME(Half, double, a);                                 \
  SAME(Half, s32, a);                                    \
  SAME(s32, Half, a);                                    \
  SAME(u64, Half, a);                                    \
  SAME(Pair, Pair, __hadd2(a, b));                       \
  SAME(Pair, Pair, __hsub2(__habs2(a), __hneg2(b)));     \
  SAME(Pair, Pair, __hmul2_sat(a, b));                   \
  SAME(Pair, Pair, __hmin2(a, __hmax2(b, c)));           \
  SAME(Pair, Pair, __hmax2_nan(__habs2(a), __habs2(b))); \
  SAME(Pair, Pair, __hltu2(a, b));                       \
  SAME(u32, Pair, __hge2_mask(a, b))

#define IN_FP8(kind)                                                                 \
  SAME(u8, float, __nv_cvt_float_to_fp8(a, __NV_SATFINITE, kind));                   \
  SAME(u8, f16, __nv_cvt_halfraw_to_fp8(a, __NV_SATFINITE, kind)).exhaustive = true; \
  SAME(u16, bf16x2, __nv_cvt_bfloat16raw2_to_fp8x2(a, __NV_SATFINITE, kind));        \
  SAME(f16x2, u16, __nv_cvt_fp8x2_to_halfraw2(a, kind))

void add_short_float_cases(std::vector<Case>& cases) {
  IN_HALVES(f16, f16x2);
  IN_HALVES(bf16, bf16x2);
  SAME(f16x2, float, __floats2half2_rn(a, b));
  SAME(bf16x2, float, __floats2bfloat162_rn(a, b));
  TWINS(f16, f16, __hfma(a, b, c), std::fma(double{a}, double{b}, double{c}));
  IN_FP8(__NV_E4M3);
  IN_FP8(__NV_E5M2);
}

/// The maths library is made of the approximate instructions, and holds only if they are near
/// enough.
void add_approximate_cases(std::vector<Case>& cases) {
  TWINS(float, float, div_full(a, b), a / b).tolerance = {2};
  TWINS(float, float, rcp_approx(a), 1 / a).tolerance = {1};
  TWINS(float, float, sqrt_approx(a), std::sqrt(a)).tolerance = {2};
  TWINS(float, float, rsqrtf(a), 1 / sqrtl(a)).tolerance = {2};
  TWINS(float, float, ex2_approx(a), exp2l(a)).tolerance = {2};
  TWINS(float, float, tanh_approx(a), tanhl(a)).tolerance = {1 << 13};
  TWINS(float, float, __log2f(a), log2l(a)).tolerance = {4, 0x1p-22};
  TWINS(float, float, __sinf(within_pi(a)), sinl(within_pi(a))).tolerance = {0, std::exp2(-20.5)};
  TWINS(float, float, __cosf(within_pi(a)), cosl(within_pi(a))).tolerance = {0, std::exp2(-20.5)};
  TWINS(float, float, expf(a), expl(a)).tolerance = {2};
  TWINS(float, float, logf(a), logl(a)).tolerance = {1};
  TWINS(float, float, sinf(a), sinl(a)).tolerance = {2};
  TWINS(float, float, tanhf(a), tanhl(a)).tolerance = {2};
  TWINS(float, float, erff(a), erfl(a)).tolerance = {2};
  TWINS(float, float, powf(a, b), powl(a, b)).tolerance = {4};
  TWINS(double, double, exp(a), expl(a)).tolerance = {1};
  TWINS(double, double, log(a), logl(a)).tolerance = {1};
  TWINS(double, double, cos(a), cosl(a)).tolerance = {2};
  TWINS(double, double, rsqrt(a), 1 / sqrtl(a)).tolerance = {1};
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  add_integer_cases(cases);
  add_float_cases(cases);
  add_short_float_cases(cases);
  add_approximate_cases(cases);
  return cases;
}

}  // namespace lockstep::conformance
