#pragma once

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "simulator/arithmetic/arithmetic.hpp"

namespace lockstep::sim {

using Bits = std::uint64_t;

constexpr Bits mask_of(int width) { return ~Bits{0} >> (64 - width); }

/// Runs one instruction on one set of operands at a time.
class OneLane {
 public:
  /// The bits above each width are rubbish in the sources, and are cleared in the result.
  OneLane(std::string spelling, int result_width, int source_width)
      : spelling_(std::move(spelling)),
        op_(find_arithmetic(spelling_).value_or(Arithmetic{})),
        result_mask_(mask_of(result_width)),
        rubbish_(0xa5c3'96f1'7e2d'b487 & ~mask_of(source_width)) {
    if (op_.run == nullptr) throw std::invalid_argument(spelling_ + " is not modelled");
  }

  Bits operator()(Bits a, Bits b = 0, Bits c = 0, Bits d = 0) {
    rows_[0][0] = a ^ rubbish_, rows_[1][0] = b ^ rubbish_;
    rows_[2][0] = c ^ rubbish_, rows_[3][0] = d ^ rubbish_;
    op_.run(op_, {rows_ + 4, rows_ + 5, {rows_, rows_ + 1, rows_ + 2, rows_ + 3}, rows_ + 6}, 1);
    return rows_[4][0] & result_mask_;
  }

  bool second_result() const { return (rows_[5][0] & 1) != 0; }
  Bits& carry() { return rows_[6][0]; }

  /// Reports only the first difference, since one fault would make thousands.
  void expect(Bits expected, Bits a, Bits b = 0, Bits c = 0, Bits d = 0) {
    const Bits got = (*this)(a, b, c, d);
    if (got == (expected & result_mask_) || std::exchange(failed_, true)) return;
    ADD_FAILURE() << std::hex << spelling_ << " of " << a << ", " << b << ", " << c << ", " << d
                  << " gave " << got << ", not " << (expected & result_mask_);
  }

 private:
  std::string spelling_;
  Arithmetic op_;
  Bits result_mask_;
  Bits rubbish_;
  Row rows_[7]{};
  bool failed_ = false;
};

/// Returns the numbers near zero, near the sign bit and near the shift limits, and seeded ones.
inline std::vector<Bits> integer_samples(int width) {
  std::vector<Bits> samples;
  for (const Bits centre : {Bits{0}, Bits{16}, Bits{32}, Bits{64}, Bits{1} << (width - 1)}) {
    for (const Bits near : {centre - 1, centre, centre + 1}) samples.push_back(near);
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 20; ++i) samples.push_back(random() >> (i % 2 == 0 ? 0 : random() % 64));
  for (Bits& sample : samples) sample &= mask_of(width);
  return samples;
}

/// Returns zeros, subnormals, ones, infinities, NaNs and their neighbours, and seeded numbers whose
/// exponents are near enough for their sums to be rounded.
inline std::vector<Bits> float_samples(int width, int fraction_width) {
  const Bits sign = Bits{1} << (width - 1), normal = Bits{1} << fraction_width;
  const Bits infinity = sign - normal, one = (sign >> 1) - normal;
  const Bits half_ulp = one - static_cast<Bits>(fraction_width + 1) * normal;
  std::vector<Bits> samples;
  for (const Bits centre : {Bits{1}, normal, half_ulp, one, one + normal / 2, infinity}) {
    for (const Bits near : {centre - 1, centre, centre + 1}) {
      samples.insert(samples.end(), {near, near | sign});
    }
  }
  std::mt19937_64 random(1);
  for (int i = 0; i < 10; ++i) {
    samples.push_back(random() & mask_of(width));
    samples.push_back((one - 4 * normal + random() % (8 * normal)) | (random() & sign));
  }
  return samples;
}

/// Calls `visit` with every pair of samples, and a seeded third.
template <class Visit>
void for_each_triple(const std::vector<Bits>& samples, Visit visit) {
  std::mt19937_64 random(2);
  for (const Bits a : samples) {
    for (const Bits b : samples) visit(a, b, samples[random() % samples.size()]);
  }
}

}  // namespace lockstep::sim
