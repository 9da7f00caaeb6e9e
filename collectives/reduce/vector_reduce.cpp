// Highway includes this file once for each instruction set.

#include "collectives/reduce/vector_reduce.hpp"

#include <algorithm>
#include <array>

#include <lockstep/detail/arithmetic.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "collectives/reduce/vector_reduce.cpp"
#include <hwy/foreach_target.h>
// Highway's other headers must come after foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lockstep::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<Widened<T>>;
template <class T>
using Vector = hn::Vec<Tag<T>>;

/// Whether the reduction can use vectors. If not, it goes one element at a time.
template <class T, Op op>
constexpr bool can_use_vectors() {
  if (HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128) return false;
  // Where Highway emulates f16, it does not handle infinities.
  if (std::is_same_v<T, Half>) return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
  // `load` and `store` convert only f16 and bf16.
  if (is_short_float<T>) return std::is_same_v<T, BFloat16>;
  // Highway multiplies only integers of 16 and 32 bits.
  return !std::is_integral_v<T> || op != Op::prod || sizeof(T) == 2 || sizeof(T) == 4;
}

template <class T>
HWY_INLINE Vector<T> load(const std::byte* from, std::size_t at) {
  const Tag<T> d;
  if constexpr (std::is_same_v<T, Half>) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(from) + at;
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<hwy::float16_t, Tag<T>>(), halves));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto* halves = reinterpret_cast<const std::uint16_t*>(from) + at;
    const auto bits = hn::PromoteTo(hn::RebindToUnsigned<Tag<T>>(),
                                    hn::LoadU(hn::Rebind<std::uint16_t, Tag<T>>(), halves));
    return hn::BitCast(d, hn::ShiftLeft<16>(bits));
  } else {
    return hn::LoadU(d, reinterpret_cast<const T*>(from) + at);
  }
}

template <class T>
HWY_INLINE void store(Vector<T> value, std::byte* to, std::size_t at, bool non_temporal) {
  if constexpr (std::is_same_v<T, Half>) {
    const hn::Rebind<hwy::float16_t, Tag<T>> d;
    hn::StoreU(hn::DemoteTo(d, value), d, reinterpret_cast<hwy::float16_t*>(to) + at);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    // Highway's own conversion truncates, so this rounds to nearest by hand.
    const hn::RebindToUnsigned<Tag<T>> du;
    const hn::Rebind<std::uint16_t, Tag<T>> d;
    const auto bits = hn::BitCast(du, value);
    const auto even = hn::And(hn::ShiftRight<16>(bits), hn::Set(du, 1));
    const auto capped =
        hn::IfThenElse(hn::RebindMask(du, hn::IsNaN(value)), hn::Or(bits, hn::Set(du, 0x7fff0000)),
                       hn::Add(hn::Add(bits, even), hn::Set(du, 0x7fff)));
    const auto upper = hn::BitCast(hn::RebindToSigned<Tag<T>>(), hn::ShiftRight<16>(capped));
    hn::StoreU(hn::DemoteTo(d, upper), d, reinterpret_cast<std::uint16_t*>(to) + at);
  } else if (non_temporal) {
    hn::Stream(value, Tag<T>(), reinterpret_cast<T*>(to) + at);
  } else {
    hn::StoreU(value, Tag<T>(), reinterpret_cast<T*>(to) + at);
  }
}

template <class T, Op op>
HWY_INLINE Vector<T> combined(Vector<T> a, Vector<T> b) {
  if constexpr (op == Op::sum) {
    return hn::Add(a, b);
  } else if constexpr (op == Op::prod) {
    return hn::Mul(a, b);
  } else if constexpr (std::is_integral_v<T>) {
    return op == Op::min ? hn::Min(a, b) : hn::Max(a, b);
  } else {
    const auto number = op == Op::min ? hn::IfThenElse(hn::Eq(a, b), hn::Or(a, b), hn::Min(a, b))
                                      : hn::IfThenElse(hn::Eq(a, b), hn::And(a, b), hn::Max(a, b));
    return hn::IfThenElse(hn::IsNaN(a), a, hn::IfThenElse(hn::IsNaN(b), b, number));
  }
}

template <class T, Op op, class Copies, class Operands>
HWY_INLINE void reduce_elements(const Copies copies, const Operands operands, std::size_t at,
                                std::size_t end, int divisor) {
  for (; at < end; ++at) {
    auto sum = widen(reinterpret_cast<const T*>(operands[0])[at]);
    for (std::size_t i = 1; i < operands.size(); ++i)
      sum = combine<op>(sum, widen(reinterpret_cast<const T*>(operands[i])[at]));
    const T result = narrow<T>(divided(sum, divisor));
    for (std::byte* copy : copies) reinterpret_cast<T*>(copy)[at] = result;
  }
}

/// Reduces two vectors at a time, and returns the index of the first element that is left over.
template <class T, Op op, class Copies, class Operands>
HWY_INLINE std::size_t reduce_vectors(const Copies copies, const Operands operands, std::size_t at,
                                      std::size_t end, int divisor, std::size_t streamed) {
  const std::size_t lanes = hn::Lanes(Tag<T>());
  for (; at + 2 * lanes <= end; at += 2 * lanes) {
    auto a = load<T>(operands[0], at);
    auto b = load<T>(operands[0], at + lanes);
    for (std::size_t i = 1; i < operands.size(); ++i) {
      a = combined<T, op>(a, load<T>(operands[i], at));
      b = combined<T, op>(b, load<T>(operands[i], at + lanes));
    }
    if constexpr (!std::is_integral_v<T> && op == Op::sum) {
      if (divisor != 1) {
        a = hn::Div(a, hn::Set(Tag<T>(), static_cast<Widened<T>>(divisor)));
        b = hn::Div(b, hn::Set(Tag<T>(), static_cast<Widened<T>>(divisor)));
      }
    }
    for (std::size_t i = 0; i < copies.size(); ++i) {
      store<T>(a, copies[i], at, i < streamed);
      store<T>(b, copies[i], at + lanes, i < streamed);
    }
  }
  return at;
}

/// This is not inlined, so that a small call does not pay for setting up the other variants.
template <class T, Op op, class Copies, class Operands>
HWY_NOINLINE void reduce_range(const Copies copies, const Operands operands, const ReduceJob& job) {
  const std::size_t count = job.count;
  const int divisor = job.divisor;
  std::size_t at = 0;
  if constexpr (can_use_vectors<T, op>()) {
    if (divisor == 1 || !std::is_integral_v<T>) {
      const std::size_t streamed = is_short_float<T> ? 0 : job.streamed_copies;
      if (streamed > 0) {
        const std::size_t to_line = -reinterpret_cast<std::uintptr_t>(copies[0]) % 64;
        at = std::min(count, to_line / sizeof(T));
        reduce_elements<T, op>(copies, operands, 0, at, divisor);
      }
      at = reduce_vectors<T, op>(copies, operands, at, count, divisor, streamed);
      if (streamed > 0) hwy::FlushStream();
    }
  }
  reduce_elements<T, op>(copies, operands, at, count, divisor);
}

template <class T, Op op>
void run_job(const ReduceJob& job) {
  // The commonest sums get arrays of a fixed size, which lets the addresses stay in registers.
  if constexpr (op == Op::sum) {
    if (job.operands.size() == 2 && job.copies.size() <= 2) {
      const std::array pair{job.operands[0], job.operands[1]};
      if (job.copies.size() == 1) return reduce_range<T, op>(std::array{job.copies[0]}, pair, job);
      return reduce_range<T, op>(std::array{job.copies[0], job.copies[1]}, pair, job);
    }
  }
  reduce_range<T, op>(job.copies, job.operands, job);
}

/// Only sums get code of their own, because each variant adds to the time of a build.
template <class T, Op op>
void run_pair(std::byte* to, const std::byte* left, const std::byte* right, std::size_t count) {
  const std::array copies{to};
  const std::array operands{left, right};
  if constexpr (op == Op::sum && can_use_vectors<T, op>()) {
    const std::size_t at = reduce_vectors<T, op>(copies, operands, 0, count, 1, 0);
    reduce_elements<T, op>(copies, operands, at, count, 1);
  } else {
    run_job<T, op>({copies, operands, count});
  }
}

}  // namespace

PairFunction choose_pair_function(DType dtype, Op op) {
  return visit_type(dtype, [&]<class T>(T) {
    return visit_op(
        op, [](auto constant) -> PairFunction { return run_pair<T, decltype(constant)::value>; });
  });
}

ReduceFunction choose_reduce_function(DType dtype, Op op) {
  return visit_type(dtype, [&]<class T>(T) {
    return visit_op(
        op, [](auto constant) -> ReduceFunction { return run_job<T, decltype(constant)::value>; });
  });
}

}  // namespace lockstep::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lockstep {

HWY_EXPORT(choose_pair_function);
HWY_EXPORT(choose_reduce_function);

PairFunction pair_function_for(DType dtype, Op op) {
  return HWY_DYNAMIC_DISPATCH(choose_pair_function)(dtype, op);
}

ReduceFunction reduce_function_for(DType dtype, Op op) {
  return HWY_DYNAMIC_DISPATCH(choose_reduce_function)(dtype, op);
}

}  // namespace lockstep
#endif
