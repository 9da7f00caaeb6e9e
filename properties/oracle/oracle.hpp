#pragma once

#include <span>

#include "properties/cases/case.hpp"
#include "properties/oracle/lossy_bound.hpp"
#include "properties/oracle/number_format.hpp"

// The results that a reduction may give, in any order of operations. docs/properties.md derives the
// bounds.
namespace lockstep {

enum class Match {
  right,
  /// Legal but dangerous: an overflow that does not wrap, a flushed subnormal, a NaN that a codec
  /// has lost, or a compressed average that overflows only because it is divided late.
  tolerated,
  wrong
};

/// The values that one element of an output is allowed to have.
class Expectation {
 public:
  /// `exact` says that no partial result rounds, so that no error is allowed. `avg` divides by
  /// `world`. That is normally the number of values, but a diagnosis may try another.
  static Expectation of_reduction(DType dtype, Op op, std::span<const Bits> values, bool exact,
                                  std::size_t world);
  /// Data that is only copied must keep its bits, except that a NaN may become any other NaN.
  static Expectation of_copy(DType dtype, Bits bits);
  static Expectation of_compressed(DType dtype, const LossyRange& range);

  Match match(Bits got) const;
  /// Returns false if the bound is so wide that every finite value is allowed. A compressed result
  /// must be held further from zero than that, or the whole of it could be lost.
  bool is_bounded() const;
  double low() const { return low_; }
  double high() const { return high_; }
  /// The width of the range of floating-point results that are allowed.
  double width() const { return high_ > low_ ? high_ - low_ : 0; }
  /// Returns text such as "111" or "1.5 within 3.6e-07".
  std::string describe() const;
  /// The result that a floating-point reduction would have with no rounding.
  double ideal() const { return ideal_; }
  /// The one right result of an integer reduction, or of one that only MPI has.
  Bits bits() const { return bits_; }

 private:
  explicit Expectation(DType dtype) : dtype_(dtype) {}
  void integer(Op op, std::span<const Bits> values, std::size_t world);
  void min_or_max(Op op, std::span<const Bits> values);
  template <class Real>
  void sum(std::span<const Bits> values, bool exact, std::size_t divisor);
  void product(std::span<const Bits> values, bool exact);
  void saturate(Op op, std::span<const Bits> values, std::size_t divisor);
  template <class Real>
  void within(Real centre, Real radius);

  DType dtype_;
  bool by_bits_ = false;
  bool by_truth_ = false;  ///< Any value but zero may stand for true.
  bool compressed_ = false;
  Bits bits_ = 0;
  /// Whether an integer reduction overflows in some order, or a compressed average in only some.
  bool overflows_ = false;
  double ideal_ = 0;
  double low_ = 1;  ///< Results from `low_` to `high_` are allowed. The range starts out empty.
  double high_ = 0;
  bool may_be_nan_ = false;
  bool may_be_infinite_ = false;
  double flush_ = 0;  ///< The extra error that flushing subnormals to zero can cause.
};

}  // namespace lockstep
