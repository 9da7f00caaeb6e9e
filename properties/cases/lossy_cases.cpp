#include "properties/cases/lossy_cases.hpp"

#include <bit>

#include "collectives/support/random.hpp"

namespace lockstep {
namespace {

/// Returns how many powers of two a sum over the world may gain.
int headroom(int world) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(world - 1)));
}

Family vary(const Call& call, int world) {
  using enum Family;
  Random random(call.seed, 5);
  if (call.family == special) return random.pick(std::array{mixed, mixed, limits, nonfinite});
  if (call.family != exact) return call.suitable_family();
  if (family_that_shows_a_rank(*call.lossy, world) == lone && !random.one_in(3)) return lone;
  return random.one_in(2) ? dominant
                          : random.pick(std::array{stepped, stepped, outliers, positive, negative});
}

class LossySweeper {
 public:
  LossySweeper(const SupportedCases& supported, const Lossy& lossy)
      : supported_(supported),
        lossy_(lossy),
        world_(static_cast<std::size_t>(supported.world())),
        block_(pattern_length(lossy)),
        random_(supported.scope().seed, std::uint64_t{5} << 32 | world_) {}

  std::vector<PlannedCase> sweep() {
    for (const Collective collective : supported_.collectives()) {
      for (const auto& [type, op] : supported_.choices(collective)) {
        if (!lossy_.covers(collective, type.dtype, op)) continue;
        const bool is_simplest = cases_.empty();
        base_ = {.collective = collective, .type = type, .op = op, .lossy = lossy_};
        add_families(is_simplest);
        if (!is_simplest) continue;
        add_range();
        add_block_ends();
        add_changing_magnitudes();
      }
    }
    return std::move(cases_);
  }

 private:
  /// `elements` counts the whole input, which in a reduce-scatter has a chunk for each rank.
  Call call(Family family, std::size_t elements, std::size_t repeat) {
    constexpr std::size_t max_elements_in_all = 1 << 20;
    const std::size_t chunks = larger_buffer_chunks(base_.collective, supported_.world());
    Call made = base_;
    made.count = std::min((elements + chunks - 1) / chunks, supported_.capabilities().max_count);
    made.in_place = random_.one_in(2);
    made.family = family;
    made.seed = random_.up_to(UINT32_MAX);
    made.repeat = std::clamp<std::size_t>(max_elements_in_all / elements, 1, repeat);
    return made;
  }

  void add(std::vector<Call> calls, Stage stage = Stage::compression) {
    cases_.push_back({stage, {supported_.world(), std::move(calls)}});
  }

  /// Each rank gets a whole block and a short one, however the target cuts its chunks.
  std::size_t uneven_count() { return world_ * (block_ + block_ / 2) + random_.up_to(world_); }

  /// Each repetition lets the next rank dominate, so this many give every rank a turn.
  std::size_t turns() const { return std::clamp<std::size_t>(world_, 4, 16); }

  void add_range() {
    if (!lossy_.has_scale()) return;
    const Exponents ordinary = ordinary_exponents(lossy_, supported_.world());
    const Exponents testable = testable_exponents(base_, supported_.world());
    // Many codecs guard against a scale of zero with a floor of about 1e-12, which does no harm.
    constexpr int smallest_that_matters = -32;
    for (const int exponent : {std::max(testable.min, smallest_that_matters), testable.max}) {
      if (exponent >= ordinary.min && exponent <= ordinary.max) continue;
      Call extreme = call(Family::level, 2 * block_, 2);
      extreme.exponent = exponent;
      add({extreme}, Stage::range);
    }
  }

  void add_families(bool is_simplest) {
    for (const Family family : every<Family>()) {
      if (contains(plain_families, family)) continue;
      if (is_simplest) add({call(family, 2 + random_.up_to(2 * world_), turns())});
      add({call(family, uneven_count(), is_simplest ? turns() : 2)});
      if (is_simplest) add({call(family, 24 * block_ + random_.up_to(block_), 2)});
    }
    add({call(Family::dense, 2 * min_elements_for_bias / min_calls_for_bias, min_calls_for_bias)});
  }

  void add_block_ends() {
    const Family family = family_that_shows_a_rank(lossy_, supported_.world());
    for (const std::size_t whole : {block_, 2 * block_, world_ * block_, 2 * world_ * block_}) {
      for (const std::size_t count : {whole - 1, whole, whole + 1, whole + world_}) {
        if (count > 0) add({call(family, count, turns())});
      }
    }
  }

  /// A scale that is kept from one call to the next fits only until the magnitude changes.
  void add_changing_magnitudes() {
    const auto [min, max] = ordinary_exponents(lossy_, supported_.world());
    for (const std::size_t count : {world_ + 1, uneven_count()}) {
      std::vector<Call> calls(4, call(Family::positive, count, 1));
      for (std::size_t i = 0; i < calls.size(); ++i) calls[i].exponent = i % 2 == 0 ? min : max;
      add(std::move(calls));
    }
  }

  const SupportedCases& supported_;
  Lossy lossy_;
  std::size_t world_;
  std::size_t block_;
  Random random_;
  Call base_;
  std::vector<PlannedCase> cases_;
};

}  // namespace

Exponents ordinary_exponents(const Lossy& lossy, int world) {
  // Without a scale, f8e4m3 holds only 2^-6 to 448 at its full precision.
  const bool is_narrow = lossy.format == WireFormat::f8e4m3 && !lossy.has_scale();
  const int min = is_narrow ? 0 : -4;
  return {min, std::max(min, (is_narrow ? 8 : 14) - headroom(world))};
}

Exponents testable_exponents(const Call& call, int world) {
  // A scale in f32 works far beyond this, even if it is squared or inverted.
  constexpr int limit = 60;
  const Exponents ordinary = ordinary_exponents(*call.lossy, world);
  if (!call.lossy->has_scale()) return ordinary;
  return call.type.dtype == DType::f16 ? Exponents{-10, ordinary.max} : Exponents{-limit, limit};
}

std::size_t pattern_length(const Lossy& lossy) { return lossy.block > 0 ? lossy.block : 64; }

Family family_that_shows_a_rank(const Lossy& lossy, int world) {
  const auto type = lossy.float_type();
  const int steps = type ? 1 << (info_of(*type).precision - 1) : lossy.levels();
  return 2 * lossy.roundings_in(world) > steps ? Family::lone : Family::dominant;
}

bool measures_bias(const Call& call) {
  return call.is_lossy() && call.family == Family::dense && call.repeat >= min_calls_for_bias &&
         call.repeat * call.count >= min_elements_for_bias;
}

void declare_lossy(Case& tried, const std::optional<Lossy>& lossy) {
  if (!lossy) return;
  if (tried.training) tried.training->settings.lossy = lossy;
  for (Call& call : tried.calls) {
    call.lossy = lossy;
    call.family = call.is_lossy() ? vary(call, tried.ranks) : call.suitable_family();
    if (!call.exponent) continue;
    const Exponents testable = testable_exponents(call, tried.ranks);
    call.exponent = std::clamp(*call.exponent, testable.min, testable.max);
  }
}

std::vector<PlannedCase> lossy_cases(const SupportedCases& supported) {
  const std::optional<Lossy>& lossy = supported.capabilities().lossy;
  return lossy ? LossySweeper(supported, *lossy).sweep() : std::vector<PlannedCase>();
}

}  // namespace lockstep
