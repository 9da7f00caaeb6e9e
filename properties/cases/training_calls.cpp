#include "properties/cases/training_calls.hpp"

#include <set>

#include "properties/cases/lossy_cases.hpp"
#include "trainers/parallel/buckets.hpp"

namespace lockstep {
namespace {

Call in_place(Collective collective, DType dtype, std::size_t count) {
  return {.collective = collective, .type = {dtype}, .count = count, .in_place = true};
}

/// The trainer builds a collective that the target lacks from all-reduce.
Call as_the_target_gets_it(Call call, int world, const Capabilities& capabilities) {
  if (capabilities.gradient_hook) call.op = Op::avg;
  if (contains(capabilities.collectives, call.collective)) return call;
  call.count = call.bytes(world) / size_of(call.type.dtype);
  call.collective = Collective::all_reduce;
  return call;
}

}  // namespace

std::vector<Call> payload_calls(const Job& job, const Settings& settings, int world) {
  const std::size_t reductions = settings.shards_gradients() ? settings.accumulate : 1;
  const std::size_t gathers = settings.shards_weights() ? 2 * settings.accumulate : 1;
  std::vector<Call> all;
  for (const BucketLayout& bucket : lay_out_buckets(job, Model(job.model), settings, world)) {
    const std::size_t share = bucket.padded / static_cast<std::size_t>(world);
    if (settings.shards_optimizer()) {
      all.insert(all.end(), reductions, in_place(Collective::reduce_scatter, job.dtype, share));
      all.insert(all.end(), gathers, in_place(Collective::all_gather, job.compute_dtype(), share));
    } else {
      all.push_back(in_place(Collective::all_reduce, job.dtype, bucket.count));
    }
  }
  return all;
}

Case plain_calls_of_training(const Case& training, const Capabilities& capabilities) {
  const Job job = training.training->job.build();
  const Settings& settings = training.training->settings;
  const Model model(job.model);
  std::vector<Call> used = payload_calls(job, settings, training.ranks);
  for (const BucketLayout& bucket : lay_out_buckets(job, model, settings, training.ranks))
    used.push_back(in_place(Collective::broadcast, job.compute_dtype(), bucket.count));
  if (settings.lossy || capabilities.gradient_hook) {
    // The trainer does not let such a target sum anything but gradients.
    std::erase_if(used, [&](const Call& call) {
      return !reduces(call.collective) && !contains(capabilities.collectives, call.collective);
    });
  } else {
    // These carry the number of loss terms, then the loss together with the layers that were used,
    // and then the norm of sharded gradients.
    used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), 2));
    used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), model.layers.size() + 1));
    if (settings.shards_optimizer() && job.optimizer.clip_norm > 0)
      used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), 1));
  }

  for (Call& call : used) call = as_the_target_gets_it(call, training.ranks, capabilities);
  Case plain{.ranks = training.ranks, .nodes = training.nodes};
  std::vector families{Family::exact, Family::rounding};
  // Gradients often have whole blocks of zeros.
  if (settings.lossy) families.insert(families.end(), {Family::zeros, Family::mixed});
  for (const Family family : families) {
    for (Call call : std::set(used.begin(), used.end())) {
      call.family = family;
      call.repeat = 4;  // As in training, each call is repeated with other values.
      call.seed = training.training->job.seed + call.repeat * plain.calls.size();
      plain.calls.push_back(call);
    }
  }
  declare_lossy(plain, settings.lossy);
  return plain;
}

Case codec_calls_of_training(const Job& job, const Settings& settings, int world,
                             const Capabilities& capabilities) {
  constexpr std::size_t max_buckets = 4;
  std::set<Call> reductions;
  for (const Call& call : payload_calls(job, settings, world)) {
    if (reduces(call.collective) && reductions.size() < max_buckets)
      reductions.insert(as_the_target_gets_it(call, world, capabilities));
  }
  Case tried{.ranks = world};
  for (Call call : reductions) {
    // Each repetition lets the next rank dominate.
    call.repeat = static_cast<std::size_t>(std::min(world, 16));
    call.machine_seed = capabilities.simulated ? 1 : 0;
    for (const Family family : {Family::dominant, Family::lone})
      tried.calls.emplace_back(call).family = family;
  }
  Call& for_bias = tried.calls.emplace_back(tried.calls.at(0));
  for_bias.family = Family::dense;
  for_bias.count = std::min<std::size_t>(256, capabilities.max_count);
  for_bias.repeat = min_calls_for_bias;
  declare_lossy(tried, settings.lossy);
  return tried;
}

}  // namespace lockstep
