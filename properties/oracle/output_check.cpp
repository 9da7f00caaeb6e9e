#include "properties/oracle/output_check.hpp"

#include <xxhash.h>

namespace lockstep {
namespace {

constexpr std::size_t max_mismatch_samples = 8;

void record_mismatch(Mismatch& mismatch, std::size_t element, Bits got) {
  ++mismatch.count;
  mismatch.last = element;
  if (mismatch.samples.size() < max_mismatch_samples) mismatch.samples.push_back({element, got});
}

/// Whether no value uses more than this share of its bound, which must be below 1.
bool is_within_share(std::span<const float> values, const std::vector<Expectation>& expected,
                     double share) {
  int within = 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double ideal = expected[i].ideal();
    within &= static_cast<int>(values[i] - ideal <= share * (expected[i].high() - ideal)) &
              static_cast<int>(values[i] - ideal >= share * (expected[i].low() - ideal));
  }
  return within != 0;
}

}  // namespace

OutputCheck::OutputCheck(const Call& call, std::size_t repetition, const Membership& member,
                         const AllowedError& allowed_error)
    : call_(call),
      member_(member),
      inputs_(call, repetition, member),
      allowed_error_(allowed_error) {
  if (!call.is_lossy()) return;
  lossy_bound_.emplace(*call.lossy, call.type.dtype, member.size);
  values_ = FloatFormat(call.type.dtype).values(inputs_.all_columns());
  const bool repeats = input_count(call.collective, call.count, member.size) > inputs_.period();
  neighbourhoods_ =
      neighbourhoods(*call.lossy, values_, static_cast<std::size_t>(member.size), repeats);
}

ElementSource OutputCheck::source(std::size_t element) const {
  return element_source({call_.collective, member_.size, call_.count, root()}, member_.rank,
                        element);
}

Expectation OutputCheck::expectation(std::size_t element) const {
  const ElementSource from = source(element);
  const auto column = inputs_.column(from.index);
  const DType dtype = call_.type.dtype;
  if (lossy_bound_) {
    const std::size_t at = from.index % inputs_.period();
    return Expectation::of_compressed(
        dtype, lossy_bound_->range(std::span(values_).subspan(at * column.size(), column.size()),
                                   neighbourhoods_[at], call_.op == Op::avg ? column.size() : 1));
  }
  if (reduces(call_.collective)) {
    // Scaling by a power of two keeps exact inputs exact.
    const bool rescaled = allowed_error_.prescales_average && call_.op == Op::avg &&
                          !std::has_single_bit(column.size());
    return Expectation::of_reduction(dtype, call_.op, column,
                                     call_.suitable_family() == Family::exact && !rescaled,
                                     column.size());
  }
  return Expectation::of_copy(dtype, column[static_cast<std::size_t>(from.rank)]);
}

OutputCheck::Result OutputCheck::check(ConstBytes output, Memory& memory) const {
  Result result;
  if (!has_output(call_.collective, member_.rank, root())) return result;
  // Each chunk has a source of its own, so the expected values repeat only within a chunk.
  const std::size_t count = output.size() / size_of(call_.type.dtype);
  for (std::size_t first = 0; first < count; first += call_.count) {
    check_run(output, first, call_.count, memory, result);
  }
  return result;
}

void OutputCheck::check_run(ConstBytes output, std::size_t first, std::size_t count, Memory& memory,
                            Result& result) const {
  const DType dtype = call_.type.dtype;
  const std::size_t size = size_of(dtype);
  const std::size_t period = std::min(inputs_.period(), count);
  std::vector<Expectation> expected;
  expected.reserve(period);
  for (std::size_t i = 0; i < period; ++i) expected.push_back(expectation(first + i));
  result.bounded =
      result.bounded || std::any_of(expected.begin(), expected.end(),
                                    [](const Expectation& one) { return one.is_bounded(); });

  const FloatFormat format(is_float(dtype) ? dtype : DType::f64);
  std::vector<std::byte> canonical(period * size);
  // A tile with the same bytes as the one before has the same verdicts, so it needs no more work.
  const auto changes = memory.changes(output.subspan(first * size, count * size), period * size);
  const double scale = power_of_two(-inputs_.exponent());
  ErrorSums errors;
  std::uint64_t digest = 0;
  std::uint64_t not_right = 0;
  std::uint64_t wrong = 0;
  for (std::size_t at = first; at < first + count; at += period) {
    const std::size_t length = std::min(period, first + count - at);
    const bool same = length == period && changes[(at - first) / period] == 0;
    if (same && not_right == wrong &&
        (wrong == 0 || result.wrong.samples.size() == max_mismatch_samples)) {
      result.wrong.count += wrong;
      if (wrong > 0) result.wrong.last += period;
    } else {
      const ConstBytes tile = memory.view(output.subspan(at * size, length * size));
      not_right = wrong = 0;
      // A codec's tiles all differ, since its blocks fall differently on each. Most are no worse
      // than those before, and that is quick to see.
      const bool is_no_worse = lossy_bound_ && dtype == DType::f32 && at > first &&
                               is_within_share(elements_of<const float>(tile), expected,
                                               std::min(errors.worst_share, 0.99));
      for (std::size_t i = 0; i < length && !is_no_worse; ++i) {
        const Bits got = load(&tile[i * size], size);
        store(&canonical[i * size], size,
              is_float(dtype) && format.is_nan(got) ? format.quiet_nan() : got);
        if (lossy_bound_ && errors.add(format.value(got), expected[i].ideal(), expected[i].low(),
                                       expected[i].high(), scale))
          continue;
        const Match match = expected[i].match(got);
        if (match == Match::right) continue;
        record_mismatch(match == Match::wrong ? result.wrong : result.tolerated, at + i, got);
        ++not_right;
        if (match == Match::wrong) ++wrong;
      }
      digest = XXH3_64bits(is_no_worse ? tile.data() : canonical.data(), tile.size());
    }
    result.digest = XXH3_64bits_withSeed(&digest, sizeof digest, result.digest);
  }
  result.errors += errors;
}

}  // namespace lockstep
