#include "properties/cases/simulated_cases.hpp"

#include <array>
#include <bit>

#include "properties/cases/limits.hpp"
#include "properties/cases/lossy_cases.hpp"

namespace lockstep {
namespace {

/// With 16 bytes for each thread, this takes several warps, and leaves the last one partly idle.
constexpr std::size_t bytes_for_several_warps = 4500;
constexpr std::size_t calls_in_a_long_run = 300;

}  // namespace

SimulatedCases::SimulatedCases(const SupportedCases& supported)
    : supported_(supported),
      random_(supported.scope().seed,
              std::uint64_t{4} << 32 | static_cast<std::uint64_t>(supported.world())) {}

void SimulatedCases::resize(Call& call, std::size_t bytes) const {
  call.count = 1;
  const std::size_t each = call.bytes(supported_.world());
  call.count = std::min((bytes + each - 1) / each, supported_.capabilities().max_count);
}

Call SimulatedCases::plain_call(std::size_t bytes) {
  const Collective collective = supported_.collectives().at(0);
  const Reduction& simplest = supported_.choices(collective).at(0);
  Call call{.collective = collective,
            .type = simplest.first,
            .op = simplest.second,
            .root = random_.between(0, supported_.world() - 1),
            .seed = random_.up_to(UINT32_MAX)};
  resize(call, bytes);
  return call;
}

Call SimulatedCases::varied_call(std::size_t bytes, bool any_reduction) {
  Call call = plain_call(bytes);
  if (any_reduction) {
    if (random_.one_in(2)) call.collective = random_.pick(supported_.collectives());
    std::tie(call.type, call.op) = random_.pick(supported_.choices(call.collective));
    resize(call, bytes);
  }
  call.in_place = random_.one_in(2);
  call.family = random_.pick(plain_families);
  if (random_.one_in(6))
    call.layout = {.input_offset = random_.up_to(3), .output_offset = random_.up_to(3)};
  call.layout.registered = supported_.capabilities().shares_buffers && random_.one_in(3);
  return call;
}

/// Returns a size from half of `bytes` up to it. Powers of two get extra weight.
std::size_t SimulatedCases::near(std::size_t bytes) {
  if (random_.one_in(4)) return std::bit_floor(bytes);
  return bytes - random_.up_to(bytes / 2);
}

/// Returns a size that is likely to get another grid than `bytes` does.
std::size_t SimulatedCases::below(std::size_t bytes) {
  return near(std::max<std::size_t>(bytes >> random_.pick(std::array{1, 1, 2, 2, 3, 4, 6, 9}), 1));
}

Case SimulatedCases::batch(std::vector<Call> calls) {
  Case tried{supported_.world(), std::move(calls)};
  const std::uint64_t seed = 1 + random_.up_to(UINT32_MAX - 1);
  for (Call& call : tried.calls) call.machine_seed = seed;
  make_valid(tried);
  declare_lossy(tried, supported_.capabilities().lossy);
  fit_to_limits(tried, supported_.capabilities());
  return tried;
}

Case SimulatedCases::first() {
  std::vector<Call> calls;
  for (const Family family : {Family::exact, Family::rounding, Family::special, Family::exact}) {
    Call& call = calls.emplace_back(plain_call(bytes_for_several_warps));
    call.family = family;
    call.in_place = calls.size() > 2;
  }
  return batch(std::move(calls));
}

Case SimulatedCases::registered() {
  Case tried = first();
  for (Call& call : tried.calls) call.layout.registered = true;
  return tried;
}

std::vector<Case> SimulatedCases::edges() {
  const auto of_counts = [&](std::initializer_list<std::size_t> counts) {
    std::vector<Call> calls;
    for (const std::size_t count : counts) {
      Call& call = calls.emplace_back(plain_call(0));
      call.count = std::min(count, supported_.capabilities().max_count);
      call.in_place = random_.one_in(2);
    }
    return batch(std::move(calls));
  };
  std::vector<Call> offset;
  for (const Layout& layout :
       {Layout{Edge::front, 1, 0}, {Edge::front, 0, 1}, {Edge::front, 3, 3}}) {
    // A kernel may take its vector path only if the count is a whole number of vectors.
    Call& call = offset.emplace_back(plain_call(1024));
    call.layout = layout;
    call.in_place = layout.input_offset == layout.output_offset;
  }
  // The last counts lie just below, at and just above a multiple of every usual block size.
  return {of_counts({1, 0, 2, static_cast<std::size_t>(supported_.world()) + 1}),
          batch(std::move(offset)), of_counts({1023, 1024, 1025})};
}

Case SimulatedCases::of_reduction(Collective collective, const Reduction& reduction) {
  const bool rounds = is_float(reduction.first.dtype) && reduces(collective);
  const bool in_place = random_.one_in(2);
  std::vector<Call> calls;
  for (const Family family : {rounds ? Family::rounding : Family::exact, Family::special}) {
    Call& call = calls.emplace_back(plain_call(0));
    call.collective = collective;
    std::tie(call.type, call.op) = reduction;
    call.family = family;
    call.in_place = in_place == (family == Family::special);
    // Rare values need many columns, and only floating-point numbers have such values.
    resize(call, ((rounds ? 700 : 130) + random_.up_to(30)) * size_of(call.type.dtype));
  }
  return batch(std::move(calls));
}

Case SimulatedCases::rung(std::size_t bytes) {
  Call call = plain_call(bytes + 12);
  call.in_place = random_.one_in(2);
  call.family = random_.one_in(2) ? Family::rounding : Family::exact;
  return batch({call});
}

Case SimulatedCases::of_counts(const std::vector<std::size_t>& counts) {
  std::vector<Call> calls;
  for (const std::size_t count : counts) calls.emplace_back(plain_call(0)).count = count;
  return batch(std::move(calls));
}

Case SimulatedCases::long_run() {
  Call call = plain_call(36);
  call.repeat = calls_in_a_long_run;
  return batch({call});
}

Case SimulatedCases::around(std::size_t bytes) {
  return batch({varied_call(bytes, false), varied_call(bytes, false),
                varied_call(below(bytes), false), varied_call(std::bit_floor(bytes), false)});
}

Case SimulatedCases::sequence(std::size_t max_bytes) {
  const bool any_reduction = random_.one_in(3);
  Call large = varied_call(near(max_bytes), any_reduction);
  const auto like_large = [&](std::size_t bytes) {
    Call call = large;
    call.seed = random_.up_to(UINT32_MAX);
    resize(call, bytes);
    return call;
  };
  const std::size_t large_bytes = large.bytes(supported_.world());
  std::vector<Call> calls;
  switch (random_.up_to(7)) {
    case 0:  // The same inputs should give the same bits.
      large.family = Family::rounding;
      return batch({large, large, like_large(large_bytes)});
    case 1:
    case 2: large.repeat = 3 + random_.up_to(2); return batch({large});
    case 3:
    case 4: {  // Two sizes take turns, and so may two grids.
      const std::array sizes{large_bytes, below(max_bytes)};
      const std::size_t first = random_.up_to(1);
      for (std::size_t i = first; i < first + 5; ++i) calls.push_back(like_large(sizes.at(i % 2)));
      return batch(std::move(calls));
    }
    default:
      calls = {large, varied_call(near(max_bytes), any_reduction)};
      for (int i = 0; i < 3; ++i) calls.push_back(varied_call(below(max_bytes), any_reduction));
      if (random_.one_in(8)) calls.push_back(like_large(0));
      random_.shuffle(calls);
      return batch(std::move(calls));
  }
}

/// Whether a later call notices what a graph has frozen may depend on the parity of the replays.
Case SimulatedCases::graphs(std::size_t max_bytes) {
  const bool any_reduction = random_.one_in(4);
  const auto captured = [&](std::size_t bytes) {
    Call call = varied_call(bytes, any_reduction);
    call.graph = true;
    call.repeat = 3 + random_.up_to(1);
    return call;
  };
  return batch({captured(near(max_bytes)), varied_call(near(max_bytes), any_reduction),
                captured(below(max_bytes))});
}

}  // namespace lockstep
