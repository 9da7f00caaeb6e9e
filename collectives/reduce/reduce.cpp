#include "collectives/reduce/reduce.hpp"

#include <array>

#include <lockstep/detail/arithmetic.hpp>

#include "collectives/reduce/vector_reduce.hpp"

namespace lockstep {

void reduce(DType dtype, Op op, Bytes to, ConstBytes left, ConstBytes right) {
  if (left.size() != to.size() || right.size() != to.size()) {
    throw std::logic_error("reduce: the operands differ in length");
  }
  reduce_function_for(dtype, op)(
      {std::array{to.data()}, std::array{left.data(), right.data()}, to.size() / size_of(dtype)});
}

void divide(DType dtype, Bytes values, int divisor) {
  reduce_function_for(
      dtype, Op::sum)({std::array{values.data()}, std::array<const std::byte*, 1>{values.data()},
                       values.size() / size_of(dtype), divisor});
}

void convert(DType to_dtype, Bytes to, DType from_dtype, ConstBytes from) {
  if (to.size() / size_of(to_dtype) != from.size() / size_of(from_dtype)) {
    throw std::logic_error("convert: the operands differ in length");
  }
  visit_type(to_dtype, [&]<class To>(To) {
    visit_type(from_dtype, [&]<class From>(From) {
      if constexpr (std::is_integral_v<To> || std::is_integral_v<From>) {
        throw std::logic_error("convert: not a floating-point type");
      } else {
        const auto out = elements_of<To>(to);
        const auto in = elements_of<const From>(from);
        for (std::size_t i = 0; i < out.size(); ++i)
          out[i] = narrow<To>(static_cast<Widened<To>>(widen(in[i])));
      }
    });
  });
}

}  // namespace lockstep
