#pragma once

#include <span>

#include "properties/cases/case.hpp"
#include "properties/oracle/number_format.hpp"

// What a reduction may give, in any order of operations. docs/properties.md derives the bounds.
namespace lockstep {

enum class Match {
  right,
  tolerated,  ///< Legal but dangerous: an overflow that does not wrap, or a flushed subnormal.
  wrong
};

class Expectation {
 public:
  /// `exact` says that no partial result rounds, so that the error allowed is zero. `avg` divides
  /// by `world`, which a diagnosis may set apart from the number of values.
  static Expectation of_reduction(DType dtype, Op op, std::span<const Bits> values, bool exact,
                                  std::size_t world);
  /// Data that is only moved keeps its bits, but for those of a NaN.
  static Expectation of_copy(DType dtype, Bits bits);

  Match match(Bits got) const;
  /// False if every finite value is allowed.
  bool is_bounded() const { return by_bits_ || !(width() > FloatFormat(dtype_).largest()); }
  /// Of the range of floating-point results that it allows.
  double width() const { return high_ > low_ ? high_ - low_ : 0; }
  /// "111", or "1.5 within 3.6e-07".
  std::string describe() const;
  /// The result with no rounding; of a floating-point reduction.
  double ideal() const { return ideal_; }
  /// The one right result; of integers.
  Bits bits() const { return bits_; }

 private:
  explicit Expectation(DType dtype) : dtype_(dtype) {}
  void integer(Op op, std::span<const Bits> values, std::size_t world);
  void extreme(Op op, std::span<const Bits> values);
  template <class Real>
  void sum(std::span<const Bits> values, bool exact, std::size_t divisor);
  void product(std::span<const Bits> values, bool exact);
  template <class Real>
  void within(Real centre, Real radius);

  DType dtype_;
  bool by_bits_ = false;
  Bits bits_ = 0;
  bool overflows_ = false;  ///< Of an integer result, in some order.
  double ideal_ = 0;
  double low_ = 1;  ///< The finite or infinite results allowed; none while above `high_`.
  double high_ = 0;
  bool may_be_nan_ = false;
  bool may_be_infinite_ = false;
  double flush_ = 0;  ///< How much further off flushed subnormals can put the result.
};

}  // namespace lockstep
