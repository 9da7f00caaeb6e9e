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

}  // namespace

ElementSource OutputCheck::source(std::size_t element) const {
  return element_source({call_.collective, member_.size, call_.count, root()}, member_.rank,
                        element);
}

Expectation OutputCheck::expectation(std::size_t element) const {
  const ElementSource from = source(element);
  const auto column = inputs_.column(from.index);
  const DType dtype = call_.type.dtype;
  if (reduces(call_.collective)) {
    // Scaling by a power of two keeps exact inputs exact.
    const bool rescaled = allowed_error_.prescales_average && call_.op == Op::avg &&
                          !std::has_single_bit(column.size());
    return Expectation::of_reduction(dtype, call_.op, column,
                                     call_.family == Family::exact && !rescaled, column.size());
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
      for (std::size_t i = 0; i < length; ++i) {
        const Bits got = load(&tile[i * size], size);
        store(&canonical[i * size], size,
              is_float(dtype) && format.is_nan(got) ? format.quiet_nan() : got);
        const Match match = expected[i].match(got);
        if (match == Match::right) continue;
        record_mismatch(match == Match::wrong ? result.wrong : result.tolerated, at + i, got);
        ++not_right;
        if (match == Match::wrong) ++wrong;
      }
      digest = XXH3_64bits(canonical.data(), tile.size());
    }
    result.digest = XXH3_64bits_withSeed(&digest, sizeof digest, result.digest);
  }
}

}  // namespace lockstep
