// All-reduces that return, and touch only what they may, but give wrong values.

#include <cmath>
#include <cstring>

#include "collectives/reduce/reduce.hpp"
#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

// Types and operators

void unsigned_as_signed(FaultInjector& s) {
  if (s.dtype() == DType::u32 && (s.call.op == Op::min || s.call.op == Op::max))
    s.call.type.dtype = DType::i32;
  s.reduce_all();
}

void signed_vector_body(FaultInjector& s) {
  const std::size_t body = s.is(DType::u8, Op::max) ? s.call.count / 64 * 64 : 0;
  s.reduce_part(body, s.call.count - body);
  if (body == 0) return;
  s.call.type.dtype = DType::i8;
  s.reduce_part(0, body);
}

void product_is_sum(FaultInjector& s) {
  if (s.is(DType::i16, Op::prod)) s.call.op = Op::sum;
  s.reduce_all();
}

void doubles_as_floats(FaultInjector& s) {
  s.is(DType::f64, Op::sum) ? s.reduce_as(DType::f32) : s.reduce_all();
}

void truncated_bfloat(FaultInjector& s) {
  if (!s.is(DType::bf16, Op::sum)) return s.reduce_all();
  std::vector<float> sum(s.call.count);
  std::vector<float> addend(s.call.count);
  for (const auto& input : s.gather()) {
    convert(DType::f32, std::as_writable_bytes(std::span(addend)), DType::bf16, input);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += addend[i];
  }
  const auto out = elements_of<std::uint16_t>(s.call.output);
  for (std::size_t i = 0; i < sum.size(); ++i)
    out[i] = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(sum[i]) >> 16);
}

void integers_as_doubles(FaultInjector& s) {
  s.reduce_all();
  if (!s.is(DType::u64, Op::min)) return;
  for (auto& value : elements_of<std::uint64_t>(s.call.output)) {
    value = static_cast<std::uint64_t>(std::min(static_cast<double>(value), 0x1.fp63));
  }
}

void max_from_zero(FaultInjector& s) {
  s.reduce_all();
  const std::vector<std::byte> zeros(s.call.output.size());
  if (s.call.op == Op::max) reduce(s.dtype(), Op::max, s.call.output, s.call.output, zeros);
}

void sum_is_max(FaultInjector& s) {
  if (s.is(DType::f32, Op::sum)) s.call.op = Op::max;
  s.reduce_all();
}

void slightly_too_large(FaultInjector& s) {
  s.reduce_all();
  if (!s.is(DType::f32, Op::sum)) return;
  for (float& value : elements_of<float>(s.call.output)) value *= 1.001F;
}

void average_undivided(FaultInjector& s) {
  if (s.call.op == Op::avg) s.call.op = Op::sum;
  s.reduce_all();
}

void average_divided_twice(FaultInjector& s) {
  s.reduce_all();
  if (s.call.op == Op::avg) divide(s.dtype(), s.call.output, s.world());
}

void saturating_sum(FaultInjector& s) {
  if (!s.is(DType::u8, Op::sum)) return s.reduce_all();
  const auto inputs = s.gather();
  for (std::size_t i = 0; i < s.call.count; ++i) {
    int sum = 0;
    for (const auto& input : inputs) sum += static_cast<int>(input[i]);
    s.call.output[i] = static_cast<std::byte>(std::min(sum, 255));
  }
}

// Special values

template <class Change>
void change_floats(FaultInjector& s, Change change) {
  if (!s.is(DType::f32, Op::sum)) return s.reduce_all();
  s.reduce_changed([&](Bytes input) {
    for (float& value : elements_of<float>(input)) value = change(value);
  });
}

void drops_nan(FaultInjector& s) {
  change_floats(s, [](float value) { return std::isnan(value) ? 0 : value; });
}

void clamps_infinity(FaultInjector& s) {
  change_floats(
      s, [](float value) { return std::isinf(value) ? std::copysign(3e38F, value) : value; });
}

void flushes_subnormals(FaultInjector& s) {
  change_floats(s, [](float value) { return std::fpclassify(value) == FP_SUBNORMAL ? 0 : value; });
}

void nan_by_operand_order(FaultInjector& s) {
  if (!s.is(DType::f32, Op::max)) return s.reduce_all();
  const auto inputs = s.gather();
  const auto out = elements_of<float>(s.call.output);
  std::memmove(out.data(), s.call.input.data(), out.size_bytes());
  for (const auto& input : inputs) {
    const auto theirs = elements_of<const float>(ConstBytes(input));
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = theirs[i] > out[i] ? theirs[i] : out[i];
  }
}

// Sizes and world sizes

void lost_tail(FaultInjector& s) {
  std::memmove(s.call.output.data(), s.call.input.data(), s.call.output.size());
  s.reduce_part(0, s.call.count - s.call.count % s.ranks());
}

void max_loses_tail(FaultInjector& s) { s.is(DType::u32, Op::max) ? lost_tail(s) : s.reduce_all(); }

void unwritten_on_one_rank(FaultInjector& s) {
  const Bytes tail = s.call.output.last(s.call.count % 4 * s.size());
  const std::vector<std::byte> before(tail.begin(), tail.end());
  s.reduce_all();
  if (s.rank() == 2) std::copy(before.begin(), before.end(), tail.begin());
}

void one_rank_does_nothing(FaultInjector& s) {
  if (s.world() > 1) s.reduce_all();
}

void lost_last_segment(FaultInjector& s) {
  const std::size_t segment = (2 << 20) / s.size();
  s.reduce_part(0, s.call.count > segment ? s.call.count / segment * segment : s.call.count);
}

void sixteen_bit_count(FaultInjector& s) {
  s.reduce_part(0, static_cast<std::uint16_t>(s.call.count));
}

void gap_between_algorithms(FaultInjector& s) {
  if (s.call.input.size() != 2048) s.reduce_all();
}

void rank_left_out(FaultInjector& s) {
  if (s.world() != 7) return s.reduce_all();
  s.combine(s.gather(), {0, 1, 2, 3, 4, 5});
}

void rank_counted_twice(FaultInjector& s) {
  if (s.world() != 6) return s.reduce_all();
  s.combine(s.gather(), {0, 1, 2, 3, 4, 5, 4});
}

void swapped_chunks(FaultInjector& s) {
  s.reduce_all();
  const Bytes out = s.call.output;
  const auto half = static_cast<std::ptrdiff_t>(s.call.count / 2 * s.size());
  if (s.world() == 5 && s.last())
    std::swap_ranges(out.begin(), out.begin() + half, out.begin() + half);
}

// Aliasing and layout

void wrong_in_place(FaultInjector& s) {
  if (!s.call.in_place || s.world() < 4) return s.reduce_all();
  std::vector<int> order = s.rank_order();
  order.push_back(0);
  s.combine(s.gather(), order);
}

void adds_to_output(FaultInjector& s) {
  const std::vector<std::byte> before(s.call.output.begin(), s.call.output.end());
  s.reduce_all();
  if (!s.call.in_place && s.call.op == Op::sum)
    reduce(s.dtype(), Op::sum, s.call.output, s.call.output, before);
}

void assumes_alignment(FaultInjector& s) {
  const std::size_t skipped =
      reinterpret_cast<std::uintptr_t>(s.call.input.data()) % 16 == 0 ? 0 : 1;
  s.reduce_part(std::min(skipped, s.call.count), s.call.count - std::min(skipped, s.call.count));
}

// Order

void own_input_first(FaultInjector& s) {
  std::vector<int> order = s.rank_order();
  std::rotate(order.begin(), order.begin() + s.rank(), order.end());
  s.call.count <= 1024 ? s.combine(s.gather(), order) : s.reduce_all();
}

void order_varies(FaultInjector& s) {
  std::vector<int> order = s.rank_order();
  std::rotate(order.begin(), order.begin() + static_cast<int>(s.calls % s.ranks()), order.end());
  s.call.count <= 1024 ? s.combine(s.gather(), order) : s.reduce_all();
}

// State

void stale_staging_buffer(FaultInjector& s) {
  s.reduce_changed([&](Bytes input) {
    const std::vector<std::byte> fresh(input.begin(), input.end());
    if (s.last() && s.memory.size() == input.size())
      std::copy(s.memory.begin(), s.memory.end(), input.begin());
    s.memory = fresh;
  });
}

void scratch_never_grows(FaultInjector& s) {
  if (s.memory.empty()) s.memory.resize(std::max<std::size_t>(s.call.input.size(), 1));
  s.reduce_part(0, std::min(s.call.count, s.memory.size() / s.size()));
}

void counter_wraps(FaultInjector& s) {
  if (static_cast<std::uint16_t>(s.calls) != 0) s.reduce_all();
}

}  // namespace

std::vector<InjectedFault> value_faults() {
  using enum Property;
  constexpr Severity warning = Severity::warning;
  return {
      {{"unsigned-as-signed", "compares u32 as signed", result, "compared-as-signed"},
       unsigned_as_signed},
      {{"signed-vector-body", "u8 max is signed in the vector body only", result,
        "compared-as-signed"},
       signed_vector_body},
      {{"product-is-sum", "adds i16 where it should multiply", result, "wrong-operator",
        "the sum of the inputs"},
       product_is_sum},
      {{"doubles-as-floats", "sums f64 in f32", result, "lost-precision", "narrower type"},
       doubles_as_floats},
      {{"truncated-bfloat", "truncates to bf16 where it should round", result, "lost-precision",
        "toward zero"},
       truncated_bfloat},
      {{"integers-as-doubles", "takes u64 through a double", result}, integers_as_doubles},
      {{"max-from-zero", "starts a max from zero", result}, max_from_zero},
      {{"sum-is-max", "takes the max of f32 where it should add", result, "wrong-operator",
        "the max of the inputs"},
       sum_is_max},
      {{"max-loses-tail", "a max of u32 reduces only whole chunks", result, "missing-input"},
       max_loses_tail},
      {{"slightly-too-large", "makes f32 sums a thousandth too large", result}, slightly_too_large},
      {{"average-undivided", "never divides an average", result, "wrong-operator",
        "the sum of the inputs"},
       average_undivided},
      {{"average-divided-twice", "divides an average twice", result, "wrong-operator", "twice"},
       average_divided_twice},
      {{"saturating-sum", "u8 sums saturate", result, "overflow", "", warning}, saturating_sum},
      {{"drops-nan", "takes a NaN for zero", result}, drops_nan},
      {{"clamps-infinity", "takes infinity for a large number", result}, clamps_infinity},
      {{"flushes-subnormals", "takes a subnormal for zero", result, "flushed-subnormal", "",
        warning},
       flushes_subnormals},
      {{"nan-by-operand-order", "each rank's own value wins a max with a NaN", replica_identity},
       nan_by_operand_order},
      {{"lost-tail", "reduces only whole chunks", result, "missing-input"}, lost_tail},
      {{"unwritten-on-one-rank", "rank 2 leaves a tail unwritten", result, "unwritten"},
       unwritten_on_one_rank},
      {{"one-rank-does-nothing", "a world of one forgets to copy", result, "unwritten"},
       one_rank_does_nothing},
      {{"lost-last-segment", "above 2 MiB, drops the last segment", result, "unwritten"},
       lost_last_segment},
      {{"sixteen-bit-count", "keeps the count in 16 bits", result, "unwritten"}, sixteen_bit_count},
      {{"gap-between-algorithms", "no algorithm takes exactly 2 KiB", result, "unwritten"},
       gap_between_algorithms},
      {{"rank-left-out", "of 7 ranks, leaves out the last", result, "missing-input",
        "the input of rank 6 is missing"},
       rank_left_out},
      {{"rank-counted-twice", "of 6 ranks, counts one twice", result, "doubled-input",
        "the input of rank 4 is counted twice"},
       rank_counted_twice},
      {{"swapped-chunks", "the last of 5 ranks swaps two chunks", result, "misplaced-data"},
       swapped_chunks},
      {{"wrong-in-place", "in place from 4 ranks, counts rank 0 twice", result, "doubled-input",
        "the input of rank 0 is counted twice"},
       wrong_in_place},
      {{"adds-to-output", "adds to an output that it never cleared", result}, adds_to_output},
      {{"assumes-alignment", "skips the head of an unaligned buffer", result, "unwritten"},
       assumes_alignment},
      {{"own-input-first", "each rank sums from its own input on", replica_identity},
       own_input_first},
      {{"order-varies", "the order of summation changes from call to call", repeatability, "varies",
        "", warning},
       order_varies},
      {{"stale-staging-buffer", "one rank sends the input of the call before", result, "stale-data",
        "the call before"},
       stale_staging_buffer},
      {{"scratch-never-grows", "sizes its scratch by the first call", result, "unwritten"},
       scratch_never_grows},
      {{"counter-wraps", "skips the call at which a 16-bit counter wraps", result, "unwritten"},
       counter_wraps}};
}

}  // namespace lockstep
