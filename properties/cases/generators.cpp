#include "properties/cases/generators.hpp"

#include <rapidcheck.h>

#include <algorithm>

namespace lockstep {
namespace {

// The functions below draw their random values from the generator that `generate` is running.

/// Returns a number from `low` to `high`, including both.
std::size_t between(std::size_t low, std::size_t high) {
  return *rc::gen::inRange<std::size_t>(low, high + 1);
}

int rank_among(int world) {
  return static_cast<int>(between(0, static_cast<std::size_t>(world) - 1));
}
bool one_in(std::size_t n) { return between(1, n) == 1; }

template <class Item>
Item any_of(const std::vector<Item>& items) {
  return items[between(0, items.size() - 1)];
}

template <class Enum>
Enum any() {
  return any_of(every<Enum>());
}

/// Returns a count of any order of magnitude. Half of the counts lie at or next to a multiple of
/// the world or a power of two.
std::size_t any_count(int world, std::size_t max_count_bits) {
  const std::size_t power = std::size_t{1} << between(0, max_count_bits);
  const std::size_t count = between(power / 2, power);
  const auto ranks = static_cast<std::size_t>(world);
  if (one_in(2)) return count;
  return (one_in(2) ? power : (count / ranks + 1) * ranks) + between(0, 2) - 1;
}

Call any_call(const SupportedCases& supported, const std::vector<Collective>& collectives,
              std::size_t max_count_bits) {
  Call call{.collective = one_in(3) ? any_of(collectives) : collectives[0]};
  const std::vector<Reduction>& choices = supported.choices(call.collective);
  std::tie(call.type, call.op) =
      reduces(call.collective) && one_in(4) ? choices[0] : any_of(choices);
  const bool per_rank = larger_buffer_chunks(call.collective, supported.world()) > 1;
  call.count = any_count(supported.world(), per_rank ? max_count_bits - 3 : max_count_bits);
  call.in_place = one_in(2);
  call.root = rank_among(supported.world());
  call.family =
      one_in(2) ? Family::exact : plain_families.at(between(0, plain_families.size() - 1));
  call.seed = between(0, UINT32_MAX);
  if (const auto group = any<Group>(); one_in(8) && supported.offers(group)) call.group = group;
  call.layout.edge = any<Edge>();
  if (one_in(4)) call.layout = {call.layout.edge, between(0, 17), between(0, 17), one_in(4)};
  if (one_in(12)) {
    call.late_rank = rank_among(supported.world());
    call.late_microseconds = static_cast<int>(between(20, 500));
  }
  return call;
}

Case any_calls(const SupportedCases& supported, const std::vector<Collective>& collectives) {
  const bool has_strict_mode = supported.capabilities().strict_mode;
  Case tried{.ranks = supported.world(),
             .strict = has_strict_mode && one_in(2),
             .delays = has_strict_mode && one_in(3)};
  const std::size_t max_count_bits = one_in(200) ? 20 : one_in(10) ? 16 : 11;
  for (std::size_t calls = one_in(3) ? between(2, 6) : 1; calls > 0; --calls) {
    Call call = any_call(supported, collectives, max_count_bits);
    // Repeat the previous call, perhaps with a small change.
    if (!tried.calls.empty() && one_in(2)) {
      const std::uint64_t seed = call.seed;
      call = tried.calls.back();
      if (!one_in(4)) call.seed = seed;
      if (one_in(2)) call.count = std::max<std::size_t>(call.count + between(0, 4), 2) - 2;
    }
    if (call.count < 100 && one_in(20)) call.repeat = between(2, 40);
    if (supported.scope().graphs && one_in(8)) {
      call.graph = true;
      call.repeat = between(2, 6);
    }
    tried.calls.push_back(call);
  }
  return tried;
}

ModelSpec any_model() {
  ModelSpec model{.kind = any<ModelKind>(), .activation = any<Activation>(), .loss = any<Loss>()};
  for (std::size_t widths = between(2, 4); widths > 0; --widths)
    model.widths.push_back(between(1, 7));
  if (model.kind == ModelKind::token_mlp) {
    model.vocabulary = between(2, 9);
    if (!one_in(4)) model.loss = Loss::cross_entropy;
    if (one_in(4)) model.average = Average::examples;
  }
  if (model.kind == ModelKind::routed_mlp) model.route_above = any_of<double>({0, 0.5, 0.8});
  // A model with a single class would have no gradient.
  if (model.loss == Loss::cross_entropy) ++model.widths.back();
  return model;
}

OptimizerSpec any_optimizer() {
  OptimizerSpec optimizer{.kind = any<OptimizerKind>(), .lr = any_of<double>({0.01, 0.05})};
  if (optimizer.kind == OptimizerKind::sgd && one_in(2)) {
    optimizer.momentum = 0.9;
    optimizer.nesterov = one_in(3);
  }
  if (one_in(2)) optimizer.weight_decay = 0.01;
  if (one_in(2)) optimizer.clip_norm = any_of<double>({0.01, 0.1, 10});
  if (one_in(3)) optimizer.warmup_steps = between(2, 4);
  return optimizer;
}

Case any_training(int world, const std::vector<DType>& dtypes, std::optional<Strategy> strategy) {
  const auto ranks = static_cast<std::size_t>(world);
  SyntheticJob job{.dtype = one_in(2) ? dtypes.back() : any_of(dtypes),
                   .model = any_model(),
                   .optimizer = any_optimizer(),
                   .rows = between(1, 3 * ranks + 12),
                   .positions = between(1, 5),
                   .seed = between(0, UINT32_MAX)};
  job.sampler = {.batch = between((job.rows + 1) / 2, job.rows),
                 .epochs = between(1, 2),
                 .remainder = job.rows >= ranks && one_in(2) ? any<Remainder>() : Remainder::exact,
                 .shuffle = !one_in(5),
                 .seed = job.seed};
  Settings settings{.strategy = strategy.value_or(any<Strategy>()),
                    .accumulate = one_in(2) ? 1 : between(2, 3)};
  if (one_in(2)) settings.bucket_bytes = between(1, 300);
  if (one_in(2)) {
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      settings.shards.push_back(one_in(4) ? 0 : between(1, 2 * job.sampler.batch / ranks + 1));
    }
  }
  if (one_in(6)) {
    for (std::size_t rank = 0; rank < ranks; ++rank) settings.run_out.push_back(between(0, 4));
  }
  return {.ranks = world, .training = TrainingCase{job, settings}};
}

/// Runs the recipe and keeps only its value. RapidCheck's own shrinks are dropped, because
/// shrink.cpp shrinks any case as a whole, wherever it came from.
std::optional<Case> generate(const std::function<Case()>& recipe, std::uint64_t seed) {
  Case tried = rc::gen::exec([&] { return recipe(); })(rc::Random(seed), rc::kNominalSize).value();
  return make_valid(tried) ? std::optional(std::move(tried)) : std::nullopt;
}

}  // namespace

std::optional<Case> random_training(const SupportedCases& supported, std::uint64_t seed,
                                    std::optional<Strategy> strategy) {
  std::vector<DType> dtypes = every<DType>();
  std::erase_if(dtypes, [&](DType dtype) { return !supported.trains(dtype); });
  if (dtypes.empty()) return std::nullopt;
  // `any_training` favours the last type, which must be the widest: it has the tightest bounds.
  std::ranges::stable_sort(dtypes, {}, size_of);
  return generate([&] { return any_training(supported.world(), dtypes, strategy); }, seed);
}

std::optional<Case> random_case(const SupportedCases& supported, std::uint64_t seed) {
  const std::vector<Collective>& collectives = supported.collectives();
  constexpr std::uint64_t calls_per_training = 50;
  if (collectives.empty() || seed % calls_per_training == 0) {
    auto training = random_training(supported, seed);
    if (training || collectives.empty()) return training;
  }
  return generate([&] { return any_calls(supported, collectives); }, seed);
}

}  // namespace lockstep
