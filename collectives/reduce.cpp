#include "collectives/reduce.hpp"

#include <cmath>
#include <type_traits>

#include <Eigen/Core>

namespace lockstep {
namespace {

template <class Visitor>
void visit_float(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::f16: return visitor(Eigen::half{});
    case DType::bf16: return visitor(Eigen::bfloat16{});
    case DType::f32: return visitor(float{});
    case DType::f64: return visitor(double{});
    default: throw std::logic_error("not a floating-point type: " + name_of(dtype));
  }
}

template <class Visitor>
void visit(DType dtype, Visitor visitor) {
  switch (dtype) {
    case DType::i8: return visitor(std::int8_t{});
    case DType::u8: return visitor(std::uint8_t{});
    case DType::i16: return visitor(std::int16_t{});
    case DType::u16: return visitor(std::uint16_t{});
    case DType::i32: return visitor(std::int32_t{});
    case DType::u32: return visitor(std::uint32_t{});
    case DType::i64: return visitor(std::int64_t{});
    case DType::u64: return visitor(std::uint64_t{});
    default: return visit_float(dtype, visitor);
  }
}

/// The type to add and multiply in: unsigned for integers, whose overflow must be defined.
template <class T>
using Arithmetic =
    std::conditional_t<std::is_integral_v<T>,
                       std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>,
                       std::conditional_t<sizeof(T) == 8, double, float>>;

template <class T, bool largest>
T extreme(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return (a < b) == largest ? b : a;
  } else {
    const auto x = static_cast<Arithmetic<T>>(a);
    const auto y = static_cast<Arithmetic<T>>(b);
    const bool less = x == y ? std::signbit(x) : x < y;
    const T chosen = less == largest ? b : a;
    return std::isnan(x) ? a : std::isnan(y) ? b : chosen;
  }
}

template <class T, class Combine>
void combine(Bytes to, ConstBytes left, ConstBytes right, Combine with) {
  const auto out = elements_of<T>(to);
  const auto a = elements_of<const T>(left);
  const auto b = elements_of<const T>(right);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<T>(with(a[i], b[i]));
}

}  // namespace

void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) {
  if (left.size() != to.size() || right.size() != to.size()) {
    throw std::logic_error("reduce: the operands differ in length");
  }
  visit(dtype, [&]<class T>(T) {
    using A = Arithmetic<T>;
    switch (op) {
      case Op::sum:
      case Op::avg: return combine<T>(to, left, right, [](T a, T b) { return A(a) + A(b); });
      case Op::prod: return combine<T>(to, left, right, [](T a, T b) { return A(a) * A(b); });
      case Op::min:
        return combine<T>(to, left, right, [](T a, T b) { return extreme<T, false>(a, b); });
      case Op::max:
        return combine<T>(to, left, right, [](T a, T b) { return extreme<T, true>(a, b); });
    }
  });
}

void divide(DType dtype, Bytes values, int divisor) {
  visit(dtype, [&]<class T>(T) {
    using Exact = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    using Wide = std::conditional_t<std::is_integral_v<T>, Exact, Arithmetic<T>>;
    for (T& value : elements_of<T>(values)) value = static_cast<T>(Wide(value) / Wide(divisor));
  });
}

void convert(DType to_dtype, Bytes to, DType from_dtype, ConstBytes from) {
  if (to.size() / size_of(to_dtype) != from.size() / size_of(from_dtype)) {
    throw std::logic_error("convert: the operands differ in length");
  }
  visit_float(to_dtype, [&]<class To>(To) {
    visit_float(from_dtype, [&]<class From>(From) {
      const auto out = elements_of<To>(to);
      const auto in = elements_of<const From>(from);
      for (std::size_t i = 0; i < out.size(); ++i) {
        out[i] = static_cast<To>(static_cast<Arithmetic<To>>(static_cast<Arithmetic<From>>(in[i])));
      }
    });
  });
}

}  // namespace lockstep
