// Faulty all-reduces that terminate and stay within their buffers, but compute wrong values.

#include <cmath>
#include <cstring>

#include "collectives/reduce/reduce.hpp"
#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

// Types and operators

void unsigned_as_signed(FaultInjector& self) {
  if (self.dtype() == DType::u32 && (self.call.op == Op::min || self.call.op == Op::max))
    self.call.type.dtype = DType::i32;
  self.reduce_all();
}

void signed_vector_body(FaultInjector& self) {
  const std::size_t body = self.is(DType::u8, Op::max) ? self.call.count / 64 * 64 : 0;
  self.reduce_part(body, self.call.count - body);
  if (body == 0) return;
  self.call.type.dtype = DType::i8;
  self.reduce_part(0, body);
}

void product_is_sum(FaultInjector& self) {
  if (self.is(DType::i16, Op::prod)) self.call.op = Op::sum;
  self.reduce_all();
}

void doubles_as_floats(FaultInjector& self) {
  self.is(DType::f64, Op::sum) ? self.reduce_as(DType::f32) : self.reduce_all();
}

void truncated_bfloat(FaultInjector& self) {
  if (!self.is(DType::bf16, Op::sum)) return self.reduce_all();
  std::vector<float> sum(self.call.count);
  std::vector<float> addend(self.call.count);
  for (const auto& input : self.gather()) {
    convert(DType::f32, std::as_writable_bytes(std::span(addend)), DType::bf16, input);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += addend[i];
  }
  const auto out = elements_of<std::uint16_t>(self.call.output);
  for (std::size_t i = 0; i < sum.size(); ++i)
    out[i] = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(sum[i]) >> 16);
}

void integers_as_doubles(FaultInjector& self) {
  self.reduce_all();
  if (!self.is(DType::u64, Op::min)) return;
  for (auto& value : elements_of<std::uint64_t>(self.call.output)) {
    value = static_cast<std::uint64_t>(std::min(static_cast<double>(value), 0x1.fp63));
  }
}

void max_from_zero(FaultInjector& self) {
  self.reduce_all();
  const std::vector<std::byte> zeros(self.call.output.size());
  if (self.call.op == Op::max)
    reduce(self.dtype(), Op::max, self.call.output, self.call.output, zeros);
}

void sum_is_max(FaultInjector& self) {
  if (self.is(DType::f32, Op::sum)) self.call.op = Op::max;
  self.reduce_all();
}

void slightly_too_large(FaultInjector& self) {
  self.reduce_all();
  if (!self.is(DType::f32, Op::sum)) return;
  for (float& value : elements_of<float>(self.call.output)) value *= 1.001F;
}

void average_undivided(FaultInjector& self) {
  if (self.call.op == Op::avg) self.call.op = Op::sum;
  self.reduce_all();
}

void average_divided_twice(FaultInjector& self) {
  self.reduce_all();
  if (self.call.op == Op::avg) divide(self.dtype(), self.call.output, self.world());
}

void saturating_sum(FaultInjector& self) {
  if (!self.is(DType::u8, Op::sum)) return self.reduce_all();
  const auto inputs = self.gather();
  for (std::size_t i = 0; i < self.call.count; ++i) {
    int sum = 0;
    for (const auto& input : inputs) sum += static_cast<int>(input[i]);
    self.call.output[i] = static_cast<std::byte>(std::min(sum, 255));
  }
}

// Special values

template <class Change>
void change_floats(FaultInjector& self, Change change) {
  if (!self.is(DType::f32, Op::sum)) return self.reduce_all();
  self.reduce_changed([&](Bytes input) {
    for (float& value : elements_of<float>(input)) value = change(value);
  });
}

void drops_nan(FaultInjector& self) {
  change_floats(self, [](float value) { return std::isnan(value) ? 0 : value; });
}

void clamps_infinity(FaultInjector& self) {
  change_floats(
      self, [](float value) { return std::isinf(value) ? std::copysign(3e38F, value) : value; });
}

void flushes_subnormals(FaultInjector& self) {
  change_floats(self,
                [](float value) { return std::fpclassify(value) == FP_SUBNORMAL ? 0 : value; });
}

void nan_by_operand_order(FaultInjector& self) {
  if (!self.is(DType::f32, Op::max)) return self.reduce_all();
  const auto inputs = self.gather();
  const auto out = elements_of<float>(self.call.output);
  std::memmove(out.data(), self.call.input.data(), out.size_bytes());
  for (const auto& input : inputs) {
    const auto theirs = elements_of<const float>(ConstBytes(input));
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = theirs[i] > out[i] ? theirs[i] : out[i];
  }
}

// Sizes and world sizes

void lost_tail(FaultInjector& self) {
  std::memmove(self.call.output.data(), self.call.input.data(), self.call.output.size());
  self.reduce_part(0, self.call.count - self.call.count % self.ranks());
}

void max_loses_tail(FaultInjector& self) {
  self.is(DType::u32, Op::max) ? lost_tail(self) : self.reduce_all();
}

void unwritten_on_one_rank(FaultInjector& self) {
  const Bytes tail = self.call.output.last(self.call.count % 4 * self.element_size());
  const std::vector<std::byte> before(tail.begin(), tail.end());
  self.reduce_all();
  if (self.rank() == 2) std::copy(before.begin(), before.end(), tail.begin());
}

void one_rank_does_nothing(FaultInjector& self) {
  if (self.world() > 1) self.reduce_all();
}

void lost_last_segment(FaultInjector& self) {
  const std::size_t segment = (2 << 20) / self.element_size();
  self.reduce_part(
      0, self.call.count > segment ? self.call.count / segment * segment : self.call.count);
}

void sixteen_bit_count(FaultInjector& self) {
  self.reduce_part(0, static_cast<std::uint16_t>(self.call.count));
}

void gap_between_algorithms(FaultInjector& self) {
  if (self.call.input.size() != 2048) self.reduce_all();
}

void rank_left_out(FaultInjector& self) {
  if (self.world() != 7) return self.reduce_all();
  self.combine(self.gather(), {0, 1, 2, 3, 4, 5});
}

void fp8_rank_left_out(FaultInjector& self) {
  if (self.world() != 8 || !self.is(DType::f8e5m2, Op::sum)) return self.reduce_all();
  self.combine(self.gather(), {0, 1, 2, 3, 4, 6, 7});
}

void fp8_overflows(FaultInjector& self) {
  self.reduce_all();
  if (!self.is(DType::f8e4m3, Op::sum) || self.world() == 1) return;
  // The largest value is what a saturated sum gives, and one more is the NaN.
  std::ranges::replace(self.call.output, std::byte{0x7e}, std::byte{0x7f});
}

void rank_counted_twice(FaultInjector& self) {
  if (self.world() != 6) return self.reduce_all();
  self.combine(self.gather(), {0, 1, 2, 3, 4, 5, 4});
}

void swapped_chunks(FaultInjector& self) {
  self.reduce_all();
  const Bytes out = self.call.output;
  const auto half = static_cast<std::ptrdiff_t>(self.call.count / 2 * self.element_size());
  if (self.world() == 5 && self.is_last_rank())
    std::swap_ranges(out.begin(), out.begin() + half, out.begin() + half);
}

// Aliasing and layout

void wrong_in_place(FaultInjector& self) {
  if (!self.call.in_place || self.world() < 4) return self.reduce_all();
  std::vector<int> order = self.rank_order();
  order.push_back(0);
  self.combine(self.gather(), order);
}

void adds_to_output(FaultInjector& self) {
  const std::vector<std::byte> before(self.call.output.begin(), self.call.output.end());
  self.reduce_all();
  if (!self.call.in_place && self.call.op == Op::sum)
    reduce(self.dtype(), Op::sum, self.call.output, self.call.output, before);
}

void assumes_alignment(FaultInjector& self) {
  const std::size_t skipped =
      reinterpret_cast<std::uintptr_t>(self.call.input.data()) % 16 == 0 ? 0 : 1;
  self.reduce_part(std::min(skipped, self.call.count),
                   self.call.count - std::min(skipped, self.call.count));
}

// Order of summation

void own_input_first(FaultInjector& self) {
  std::vector<int> order = self.rank_order();
  std::rotate(order.begin(), order.begin() + self.rank(), order.end());
  self.call.count <= 1024 ? self.combine(self.gather(), order) : self.reduce_all();
}

void order_varies(FaultInjector& self) {
  std::vector<int> order = self.rank_order();
  std::rotate(order.begin(), order.begin() + static_cast<int>(self.calls % self.ranks()),
              order.end());
  self.call.count <= 1024 ? self.combine(self.gather(), order) : self.reduce_all();
}

// State kept between calls

void stale_staging_buffer(FaultInjector& self) {
  self.reduce_changed([&](Bytes input) {
    const std::vector<std::byte> fresh(input.begin(), input.end());
    if (self.is_last_rank() && self.retained.size() == input.size())
      std::copy(self.retained.begin(), self.retained.end(), input.begin());
    self.retained = fresh;
  });
}

void scratch_never_grows(FaultInjector& self) {
  if (self.retained.empty()) self.retained.resize(std::max<std::size_t>(self.call.input.size(), 1));
  self.reduce_part(0, std::min(self.call.count, self.retained.size() / self.element_size()));
}

void counter_wraps(FaultInjector& self) {
  if (static_cast<std::uint16_t>(self.calls) != 0) self.reduce_all();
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
      {Planted{"fp8-rank-left-out", "loses one of 8 ranks, in f8e5m2 only", result}
           .with_other_causes({"missing-input"}),
       fp8_rank_left_out},
      {{"fp8-overflows", "gives a NaN where f8e4m3 should saturate", result}, fp8_overflows},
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
