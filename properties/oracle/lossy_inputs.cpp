#include "properties/oracle/lossy_inputs.hpp"

#include <cmath>

namespace lockstep {
namespace {

constexpr double fraction_unit = 0x1p-52;

/// Returns a number from 1 - `span` / 4 up to 1.
double fraction(std::int64_t span, Bits random) {
  const auto below_one = static_cast<std::int64_t>(random >> 14) * span + 1;
  return static_cast<double>((1LL << 52) - below_one) * fraction_unit;
}

double from_a_half(Bits random) { return fraction(2, random); }
double from_a_quarter(Bits random) { return fraction(3, random); }

/// The sign comes from the lowest bit, which the functions above do not use.
double with_sign(double size, Bits random) {
  return std::bit_cast<double>(std::bit_cast<Bits>(size) | random << 63);
}

/// Returns a bell-shaped value below 1. It keeps 1/32 away from zero, so that a block of one
/// element still has an ordinary magnitude.
double bell(Random& random) {
  std::int64_t sum = 0;
  for (int i = 0; i < 3; ++i) sum += static_cast<std::int64_t>(random.next() >> 13) - (1LL << 50);
  return std::copysign(static_cast<double>(std::abs(sum) + (1LL << 47)) * fraction_unit,
                       static_cast<double>(sum));
}

bool is_prime(std::size_t number) {
  for (std::size_t factor = 2; factor * factor <= number; ++factor) {
    if (number % factor == 0) return false;
  }
  return true;
}

}  // namespace

LossyInputs::LossyInputs(const Call& call, std::size_t repetition, int world, std::uint64_t seed)
    : lossy_(*call.lossy),
      family_(call.suitable_family()),
      format_(call.type.dtype),
      world_(static_cast<std::size_t>(world)),
      rotation_(static_cast<std::size_t>(call.rotation) % world_),
      seed_(seed),
      first_leader_((call.seed + repetition) % world_),
      ordinary_(ordinary_exponents(lossy_, world)) {
  Random random(seed);
  // The neighbours of an outlier need an ordinary magnitude too.
  const int min = std::min(ordinary_.min + (family_ == Family::outliers ? 6 : 0), ordinary_.max);
  exponent_ = call.exponent.value_or(random.between(min, ordinary_.max));
  // The bound looks a block to either side, so only a longer region has elements that are held to
  // its own magnitude.
  const std::size_t block = pattern_length(lossy_);
  region_length_ = 3 * block + random.up_to(2 * block);
  first_region_cut_ = random.up_to(region_length_ - 1);

  const bool scales_whole_buffer = lossy_.has_scale() && lossy_.block == 0;
  if (family_ == Family::lone) {
    // With a floating-point format, a value keeps its digits whatever its neighbours are.
    spacing_ = scales_whole_buffer ? 4096 : (lossy_.float_type() ? 1 : block + 1) + random.up_to(2);
  } else {
    spacing_ = (family_ == Family::nonfinite ? 6 : 2) * block + random.up_to(2 * block);
  }
  // An early place is likelier, so that a short call has a spike too.
  const std::size_t reach = std::min<std::size_t>(spacing_, scales_whole_buffer ? 700 : spacing_);
  first_spike_ = random.up_to((reach - 1) >> random.up_to(std::bit_width(reach) - 1));
}

std::size_t LossyInputs::period_from(std::size_t usual) const {
  std::size_t period = usual + std::min(8 * lossy_.block, 2 * Lossy::max_block);
  while (!is_prime(period)) ++period;
  return period;
}

LossyInputs::Region LossyInputs::region_at(std::size_t index) const {
  using enum Family;
  // Where all elements share a scale, one rank must dominate them all.
  const bool is_uniform = family_ == constant || family_ == level ||
                          (family_ == dominant && lossy_.has_scale() && lossy_.block == 0);
  const std::size_t number = is_uniform        ? 0
                             : family_ == lone ? index / spacing_
                                               : (index + first_region_cut_) / region_length_;
  Random random(~seed_, number);
  Region region{family_, exponent_, (first_leader_ + number) % world_, random.next(), 0};
  if (family_ == stepped || (family_ == mixed && random.one_in(2)))
    region.exponent = random.between(ordinary_.min, ordinary_.max);
  if (family_ == mixed) {
    region.family = random.pick(std::array{dominant, zeros, constant, positive, negative, dense});
    if (random.one_in(3)) region.empty = random.next();
  }
  return region;
}

double LossyInputs::share(const Region& region, std::size_t index, std::size_t rank,
                          Random& random) const {
  const bool leads = rank == region.leader;
  const Bits bits = random.next();
  switch (region.family) {
    case Family::zeros: return 0;
    case Family::dense: return bell(random);
    case Family::positive: return from_a_half(bits);
    case Family::negative: return -from_a_half(bits);
    case Family::constant: {
      // In half of the regions, all ranks have the same sign.
      const Bits own = Random(region.seed, rank).next();
      return with_sign(from_a_quarter(own), region.seed % 4 < 2 ? region.seed : own);
    }
    case Family::lone: return leads && is_spike(index) ? with_sign(from_a_quarter(bits), bits) : 0;
    case Family::outliers:
      return leads && is_spike(index) ? with_sign(from_a_half(bits), bits) : bell(random) / 64;
    case Family::level:
      return with_sign(!leads ? 0x1p-10 : index % 2 == 0 ? 1 : from_a_quarter(bits), bits);
    case Family::limits: return leads ? with_sign(limit_of_format(random), bits) : 0;
    default: return with_sign(leads ? from_a_quarter(bits) : from_a_half(bits) / 128, bits);
  }
}

double LossyInputs::limit_of_format(Random& random) const {
  const auto type = lossy_.float_type();
  if (lossy_.has_scale()) {
    const double levels = type ? FloatFormat(*type).largest() : lossy_.levels();
    const auto code = static_cast<double>(random.up_to(static_cast<std::uint64_t>(levels) - 1));
    return random.pick(std::array{1.0, 1.0, 1 - 0x1p-20, (code + 0.5) / levels});
  }
  const FloatFormat wire(*type);
  // Half of the calls have only small values, which a scale for the whole buffer would not hide.
  const double size =
      seed_ % 2 == 0
          ? random.pick(std::array{wire.smallest_normal(), 0.75 * wire.smallest_normal(),
                                   0.875 * wire.smallest_normal(), wire.smallest(),
                                   1.5 * wire.smallest()})
          : random.pick(std::array{wire.largest(), 2 * wire.largest(), 0.75 * wire.largest(),
                                   1 + wire.unit_roundoff(), 2 - wire.unit_roundoff()});
  // A target that scales the whole buffer could not recover from an overflow of the call's type.
  return std::ldexp(std::min(size, format_.largest() / 2), -exponent_);
}

void LossyInputs::fill(std::size_t index, std::span<Bits> column) const {
  const Region region = region_at(index);
  Random random(seed_, index);
  for (std::size_t rank = 0; rank < world_; ++rank) {
    const double value = share(region, index, rank, random) * power_of_two(region.exponent);
    const bool is_empty = (region.empty >> rank % 64 & 1) != 0;
    column[rank] = is_empty ? 0 : format_.truncated(value);
  }
  std::ranges::rotate(column, column.end() - static_cast<std::ptrdiff_t>(rotation_));
  if (family_ != Family::nonfinite || !is_spike(index)) return;
  // Rounding a NaN of all ones by adding to its bits turns it into a zero.
  const Bits sign = sign_bit(format_.dtype);
  column[random.up_to(world_ - 1)] = random.pick(std::array{
      format_.quiet_nan(), sign - 1, format_.exponent_mask(), sign | format_.exponent_mask()});
}

}  // namespace lockstep
