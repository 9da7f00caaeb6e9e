#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

namespace lockstep {

/// Running sums over the errors of compressed results, from which their quality is read.
struct ErrorSums {
  double elements = 0;
  double signal = 0;       ///< The sum of the squares of the exact results.
  double noise = 0;        ///< The sum of the squares of the errors.
  double error = 0;        ///< The sum of the errors, with their signs.
  double toward_zero = 0;  ///< The same, where an error that makes a result smaller is positive.
  double worst_share = 0;  ///< The largest error, as a share of what its bound allows.

  /// Adds a result, unless it is outside its bound from `low` to `high` or that bound is infinite.
  /// Returns whether it did. The sums are of the values times `scale`, so that calls of all
  /// magnitudes can be given the same weight.
  bool add(double got, double ideal, double low, double high, double scale) {
    if (!(got >= low && got <= high && high - low < HUGE_VAL)) return false;
    const double off = got - ideal;
    if (off > worst_share * (high - ideal) || off < worst_share * (low - ideal))
      worst_share = off / ((off > 0 ? high : low) - ideal);
    ++elements;
    signal += ideal * scale * (ideal * scale);
    noise += off * scale * (off * scale);
    error += off * scale;
    toward_zero -= std::copysign(1.0, ideal) * off * scale;
    return true;
  }

  ErrorSums& operator+=(const ErrorSums& other) {
    elements += other.elements;
    signal += other.signal;
    noise += other.noise;
    error += other.error;
    toward_zero += other.toward_zero;
    worst_share = std::max(worst_share, other.worst_share);
    return *this;
  }

  /// The ratio of signal to noise in decibels, or nothing if there was no error at all.
  std::optional<double> snr_db() const {
    return noise > 0 && signal > 0 ? std::optional(10 * std::log10(signal / noise)) : std::nullopt;
  }
  /// These two are a mean error over the root of the mean square error. They are near 0 for a fair
  /// rounding, and near 0.87 for one truncation.
  double bias() const { return over_rms(error); }
  double bias_toward_zero() const { return over_rms(toward_zero); }

 private:
  double over_rms(double sum) const { return noise > 0 ? sum / std::sqrt(noise * elements) : 0; }
};

}  // namespace lockstep
