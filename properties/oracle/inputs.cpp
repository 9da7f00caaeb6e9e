#include "properties/oracle/inputs.hpp"

#include <algorithm>
#include <array>

#include "collectives/support/random.hpp"
#include "properties/oracle/lossy_inputs.hpp"
#include "properties/oracle/mpi_values.hpp"

namespace lockstep {
namespace {

using Column = std::span<Bits>;

int bit_length(Bits value) { return 64 - std::countl_zero(value); }
Bits negated(DType dtype, Bits bits) { return (0 - bits) & mask_of(dtype); }

/// Chooses the signs in a column. They are all positive, all negative or mixed, so that a reduction
/// that starts from the wrong identity element gives a wrong result.
class Signs {
 public:
  Signs(DType dtype, Random& random)
      : style_(is_unsigned(dtype) ? 0 : random.up_to(3)), flips_(random.next()) {}
  bool negative(std::size_t rank) const {
    return style_ < 2 ? style_ == 1 : (flips_ >> rank % 64 & 1) != 0;
  }

 private:
  std::uint64_t style_;
  std::uint64_t flips_;
};

/// Fills the column with magnitudes that add up to at most `budget`. None is zero if the budget has
/// enough for every rank, and one of them may take all that the others leave.
void split_into_terms(Bits budget, Random& random, Column column) {
  const Bits even = budget / column.size();
  for (Bits& share : column) {
    share = even > 0 ? 1 + random.up_to(even - 1) : std::min<Bits>(random.up_to(1), budget);
    budget -= share;
  }
  if (random.one_in(2)) column[random.up_to(column.size() - 1)] += random.up_to(budget);
}

/// Fills the column with factors whose product is at most `budget`.
void split_into_factors(Bits budget, Random& random, Column column) {
  const std::size_t first = random.up_to(column.size() - 1);
  for (std::size_t i = 0; i < column.size(); ++i) {
    const auto remaining = static_cast<int>(column.size() - i);
    const int bits = std::max(2, bit_length(budget) / remaining);
    const Bits max_factor = remaining == 1 ? budget : std::min(budget, (Bits{1} << bits) - 1);
    const Bits factor = 1 + random.up_to(max_factor - 1);
    column[(first + i) % column.size()] = factor;
    budget /= factor;
  }
}

/// Fills the column with values from the type's whole range. In some columns they differ only in
/// their last bits, which exposes a comparison that is made in a narrower type.
void any_values(DType dtype, Random& random, Column column) {
  const bool close = random.one_in(4);
  const Signs signs(dtype, random);
  const Bits base = random.next();
  for (std::size_t rank = 0; rank < column.size(); ++rank) {
    Bits bits = (close ? base ^ random.up_to(15) : random.next()) & mask_of(dtype);
    if (!is_unsigned(dtype)) {
      bits = (bits & ~sign_bit(dtype)) | (signs.negative(rank) ? sign_bit(dtype) : 0);
    }
    if (is_float(dtype)) {
      const FloatFormat format(dtype);
      const Bits field = bits & format.exponent_mask();
      if (field == 0 || field == format.exponent_mask()) bits ^= sign_bit(dtype) >> 1;
    }
    column[rank] = bits;
  }
}

/// Whether the type has too few significant bits to give each of several ranks a share of a sum.
bool is_coarse(DType dtype) { return is_float(dtype) && size_of(dtype) == 1; }

/// Sets all but `kept` values of the column to zero, and gives the values to random ranks. Each
/// rank then matters in some columns, even if there are more ranks than the type has digits.
void thin_out(Column column, std::size_t kept, Random& random) {
  std::fill(column.begin() + static_cast<std::ptrdiff_t>(std::min(kept, column.size())),
            column.end(), 0);
  random.shuffle(column);
}

/// Fills the column so that no partial result, in any order, overflows or rounds.
void exact_column(DType dtype, Op op, Random& random, Column column) {
  if (op == Op::min || op == Op::max) return any_values(dtype, random, column);
  const FloatFormat format(is_float(dtype) ? dtype : DType::f64);
  const Bits largest = is_float(dtype) ? 2 * format.fraction_mask() + 1 : largest_integer(dtype);
  const Bits budget = op == Op::mulsum ? largest / 2 : largest;
  (op == Op::prod ? split_into_factors : split_into_terms)(budget, random, column);
  if (is_coarse(dtype) && op != Op::prod) {
    // An average rounds, and by so much that only a rank with the whole sum would be missed.
    const bool alone = random.one_in(3);
    if (alone) column[0] = 1 + random.up_to(budget - 1);
    thin_out(column, alone ? 1 : column.size(), random);
  }
  const Signs signs(dtype, random);
  // Exact floating-point inputs are integers, scaled by a power of two.
  const int exponent = is_float(dtype) && random.one_in(2)
                           ? random.between(std::max(-10, format.min_exponent()), 4)
                           : 0;
  const std::size_t scaled_factor = random.up_to(column.size() - 1);
  for (std::size_t rank = 0; rank < column.size(); ++rank) {
    if (is_float(dtype)) {
      const bool scaled = op != Op::prod || rank == scaled_factor;
      column[rank] = format.scaled(signs.negative(rank), column[rank], scaled ? exponent : 0);
    } else if (signs.negative(rank)) {
      column[rank] = negated(dtype, column[rank]);
    }
  }
}

void rounding_column(DType dtype, Op op, Random& random, Column column) {
  if (op == Op::min || op == Op::max) return any_values(dtype, random, column);
  const FloatFormat format(dtype);
  const Signs signs(dtype, random);
  // Half of the columns have values near 1. The others have values of any magnitude whose sum
  // cannot overflow.
  const int highest = std::max(0, format.bias - bit_length(column.size() - 1));
  const int top = op == Op::prod     ? 0
                  : random.one_in(2) ? random.between(0, std::min(4, highest))
                                     : random.between(format.min_exponent(), highest);
  const int spread = op == Op::prod || random.one_in(2) ? 1 : format.precision + 2;
  for (std::size_t rank = 0; rank < column.size(); ++rank) {
    const int exponent = std::max(top - random.between(0, spread), format.min_exponent());
    column[rank] = format.normal(signs.negative(rank), exponent, random.next());
  }
  if (op != Op::prod && is_coarse(dtype)) thin_out(column, 1 + random.up_to(2), random);
  if (op != Op::prod && column.size() > 1 && random.one_in(3)) {
    const std::size_t rank = random.up_to(column.size() - 1);
    const std::size_t other = (rank + 1 + random.up_to(column.size() - 2)) % column.size();
    column[other] = column[rank] ^ sign_bit(dtype) ^ random.up_to(1);
  }
}

/// Returns a value at one of the type's limits, or a bit pattern that code often uses as a
/// sentinel.
Bits special_value(DType dtype, Random& random) {
  const Bits all = mask_of(dtype);
  const Bits sign = sign_bit(dtype);
  if (random.one_in(8)) {
    constexpr std::array<Bits, 4> markers{0xdeadbeefdeadbeef, 0xaaaaaaaaaaaaaaaa,
                                          0x5555555555555555, 0xcdcdcdcdcdcdcdcd};
    return random.pick(markers) & all;
  }
  if (!is_float(dtype))
    return random.pick(std::array<Bits, 7>{0, 1, all, all - 1, sign, sign - 1, sign + 1});
  const FloatFormat format(dtype);
  const Bits payload = random.next() & format.fraction_mask();
  const std::array<Bits, 12> magnitudes{0,
                                        0,
                                        format.exponent_mask(),
                                        format.quiet_nan(),
                                        format.quiet_nan() | payload,
                                        sign - 1,
                                        1,
                                        payload,
                                        format.fraction_mask(),
                                        format.fraction_mask() + 1,
                                        format.largest_bits,
                                        format.normal(false, 0, 0)};
  return random.pick(magnitudes) | (random.one_in(2) ? sign : 0);
}

void special_column(DType dtype, Op op, Random& random, Column column) {
  if (!is_float(dtype) && random.one_in(2)) return any_values(dtype, random, column);
  exact_column(dtype, op, random, column);
  const Bits special = special_value(dtype, random);
  const auto somewhere = [&]() -> Bits& { return column[random.up_to(column.size() - 1)]; };
  switch (random.up_to(5)) {
    case 0: std::fill(column.begin(), column.end(), special); break;
    case 1:
      for (Bits& bits : column) bits = special ^ (random.one_in(2) ? sign_bit(dtype) : 0);
      break;
    case 2: std::fill(column.begin(), column.end(), 0); [[fallthrough]];
    case 3: somewhere() = special_value(dtype, random); [[fallthrough]];
    default: somewhere() = special;
  }
}

}  // namespace

Inputs::Inputs(const Call& call, std::size_t repetition, const Membership& member)
    : size_(size_of(call.type.dtype)), world_(static_cast<std::size_t>(member.size)) {
  Random choices(call.seed + repetition, static_cast<std::uint64_t>(member.colour));
  period_ = choices.pick(std::array<std::size_t, 4>{757, 1009, 1201, 1499});
  poison_ = choices.one_in(2) ? std::byte{0x7b} : std::byte{0xfb};
  const std::uint64_t seed = choices.next();

  const std::size_t count = input_count(call.collective, call.count, member.size);
  const auto fill_table = [&](const auto& fill_column) {
    table_.resize(std::min(period_, count) * world_);
    for (std::size_t i = 0; i < columns(); ++i)
      fill_column((call.first_column + i) % period_, std::span(table_).subspan(i * world_, world_));
  };
  if (call.is_lossy()) {
    const LossyInputs lossy(call, repetition, member.size, seed);
    period_ = lossy.period_from(period_);
    exponent_ = lossy.exponent();
    fill_table([&](std::size_t index, Column column) { lossy.fill(index, column); });
    return;
  }

  const DType dtype = call.type.dtype;
  const Op op = reduces(call.collective) ? call.op : Op::max;
  const auto generate = op == Op::mulsum                                     ? exact_column
                        : call.family == Family::special                     ? special_column
                        : call.family == Family::rounding && is_float(dtype) ? rounding_column
                                                                             : exact_column;
  fill_table([&](std::size_t index, Column column) {
    Random random(seed, index);
    call.is_mpi_only() ? fill_mpi_column(call.type, op, random, column)
                       : generate(dtype, op, random, column);
  });
}

std::vector<std::byte> Inputs::tile(int rank) const {
  std::vector<std::byte> bytes(columns() * size_);
  for (std::size_t i = 0; i < columns(); ++i) {
    store(&bytes[i * size_], size_, table_[i * world_ + static_cast<std::size_t>(rank)]);
  }
  return bytes;
}

void Inputs::fill(int rank, Bytes buffer, Memory& memory) const { memory.fill(buffer, tile(rank)); }

std::optional<std::size_t> Inputs::first_change(int rank, ConstBytes part, Memory& memory,
                                                std::size_t first) const {
  if (part.empty()) return std::nullopt;
  std::vector<std::byte> bytes = tile(rank);
  std::ranges::rotate(bytes, bytes.begin() + static_cast<std::ptrdiff_t>(first % period_ * size_));
  const auto changed = first_difference(part, bytes, memory);
  return changed ? std::optional(first + *changed) : std::nullopt;
}

std::optional<std::size_t> Inputs::first_unpoisoned(ConstBytes buffer, Memory& memory) const {
  if (buffer.empty()) return std::nullopt;
  return first_difference(buffer, std::vector(period_ * size_, poison_), memory);
}

std::optional<std::size_t> Inputs::first_difference(ConstBytes buffer, ConstBytes bytes,
                                                    Memory& memory) const {
  const std::vector<std::uint8_t> changes = memory.changes(buffer, bytes.size());
  for (std::size_t at = 0; at < buffer.size(); at += bytes.size()) {
    if (changes[at / bytes.size()] == 0) continue;
    const ConstBytes part =
        memory.view(buffer.subspan(at, std::min(bytes.size(), buffer.size() - at)));
    if (std::memcmp(part.data(), bytes.data(), part.size()) == 0) continue;
    const auto changed = std::mismatch(part.begin(), part.end(), bytes.begin()).first;
    return (at + static_cast<std::size_t>(changed - part.begin())) / size_;
  }
  return std::nullopt;
}

}  // namespace lockstep
