#include "properties/cases/training_calls.hpp"

#include <set>

#include "trainers/parallel/buckets.hpp"

namespace lockstep {
namespace {

Call in_place(Collective collective, DType dtype, std::size_t count) {
  return {.collective = collective, .type = {dtype}, .count = count, .in_place = true};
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
  // These carry the number of loss terms, then the loss together with the layers that were used,
  // and then the norm of sharded gradients.
  used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), 2));
  used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), model.layers.size() + 1));
  if (settings.shards_optimizer() && job.optimizer.clip_norm > 0)
    used.push_back(in_place(Collective::all_reduce, job.compute_dtype(), 1));

  for (Call& call : used) {
    if (contains(capabilities.collectives, call.collective)) continue;
    call.count = call.bytes(training.ranks) / size_of(call.type.dtype);
    call.collective = Collective::all_reduce;
  }
  Case plain{.ranks = training.ranks};
  for (const Family family : {Family::exact, Family::rounding}) {
    for (Call call : std::set(used.begin(), used.end())) {
      call.family = family;
      call.repeat = 4;  // As in training, each call is repeated with other values.
      call.seed = training.training->job.seed + call.repeat * plain.calls.size();
      plain.calls.push_back(call);
    }
  }
  return plain;
}

}  // namespace lockstep
