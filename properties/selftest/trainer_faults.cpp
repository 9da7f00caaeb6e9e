#include "properties/selftest/trainer_faults.hpp"

#include <cmath>

#include "trainers/model/single_process.hpp"

namespace lockstep {
namespace {

double as_double(std::size_t number) { return static_cast<double>(number); }

struct PlainMean : Replica {
  using Replica::Replica;
  double loss_scale(const Rows& rows) override {
    return mean_scale(as_double(job_.terms(rows)) * comm_.world());
  }
};

struct MissingWorldScale : Replica {
  using Replica::Replica;
  double loss_scale(const Rows& rows) override { return Replica::loss_scale(rows) * comm_.world(); }
};

struct MissingAccumulationScale : Replica {
  using Replica::Replica;
  double loss_scale(const Rows& rows) override {
    return Replica::loss_scale(rows) * as_double(settings_.accumulate);
  }
};

struct ShortLastWindow : Replica {
  using Replica::Replica;
  double loss_scale(const Rows& rows) override {
    return Replica::loss_scale(rows) *
           (as_double(plan_.batch(step_).size()) / as_double(plan_.largest_batch()));
  }
};

struct CountedPadding : Replica {
  using Replica::Replica;
  double loss_scale(const Rows& rows) override {
    if (job_.model.loss != Loss::cross_entropy) return Replica::loss_scale(rows);
    return 1 / comm_.sum(job_.compute_dtype(), {as_double(rows.size() * job_.data.positions)})[0];
  }
};

/// Behaves like a trainer that takes the mean over its own shard and then weights it by the shard's
/// size. That is correct except on an empty shard, where it gives NaN.
struct EmptyRankNan : Replica {
  using Replica::Replica;
  void start_reduction(Bucket& bucket) override {
    const double terms = as_double(job_.terms(shard(step_)));
    const double per_term = 1 / terms;
    if (terms == 0) device_.scale(*bucket.gradient, per_term * terms);
    Replica::start_reduction(bucket);
  }
};

struct NoInitialBroadcast : Replica {
  using Replica::Replica;
  void share_initial_weights(Tensor /*weights*/) override {}
};

struct SkippedUpdate : Replica {
  using Replica::Replica;
  void update(const std::vector<bool>& used_layers, double norm) override {
    if (step_ != 1) Replica::update(used_layers, norm);
  }
};

struct ClippedBeforeReduction : Replica {
  using Replica::Replica;
  void start_reduction(Bucket& ready) override {
    if (settings_.shards_gradients()) return Replica::start_reduction(ready);
    if (&ready != &buckets_.back()) return;
    double squares = 0;
    for (const Bucket& bucket : buckets_) squares += device_.sum_of_squares(*bucket.gradient);
    for (Bucket& bucket : buckets_) {
      device_.scale(*bucket.gradient, clip_scale(job_.optimizer, std::sqrt(squares)));
      Replica::start_reduction(bucket);
    }
  }
};

struct ClippedByShardNorm : Replica {
  using Replica::Replica;
  double gradient_norm() override { return std::sqrt(owned_sum_of_squares()); }
};

struct UnsynchronisedUnusedParameter : Replica {
  using Replica::Replica;
  void reduce_loss_and_usage(double& loss, std::vector<bool>& used_layers) override {
    const std::vector<bool> own = used_layers;
    Replica::reduce_loss_and_usage(loss, used_layers);
    for (std::size_t i = 0; i < own.size(); ++i) {
      if (model_.layers[i].kind == Layer::Kind::branch) used_layers[i] = own[i];
    }
  }
};

/// Reduces after every micro-batch, which wastes traffic. The values stay correct, because only
/// rank 0 carries each partial sum into the next reduction.
struct SynchronisedEveryMicroBatch : Replica {
  using Replica::Replica;
  bool wasteful() const {
    return settings_.strategy == Strategy::ddp && job_.dtype == job_.compute_dtype();
  }
  bool reduces_after(std::size_t micro_batch) const override {
    return wasteful() || Replica::reduces_after(micro_batch);
  }
  void finish_reductions() override {
    Replica::finish_reductions();
    if (!wasteful() || ++reductions % settings_.accumulate == 0 || comm_.rank() == 0) return;
    for (const Bucket& bucket : buckets_) device_.clear(*bucket.gradient);
  }
  std::size_t reductions = 0;
};

struct NoSampler : Replica {
  using Replica::Replica;
  Rows shard(std::size_t step) const override { return plan_.batch(step); }
};

struct NoNewShuffle : Replica {
  using Replica::Replica;
  Rows shard(std::size_t step) const override {
    return Replica::shard(step % plan_.steps_per_epoch());
  }
};

template <class Kind>
std::unique_ptr<Replica> make(const Job& job, const Settings& settings, Communicator& communicator,
                              Device& device) {
  return std::make_unique<Kind>(job, settings, communicator, device);
}

/// Describes a faulty trainer. The cause that its finding must state is the fault's own name.
template <class Kind>
TrainerFault trainer_fault(const char* name, const char* summary, Property property) {
  return {{name, summary, property, name}, make<Kind>};
}

}  // namespace

const std::vector<TrainerFault>& trainer_faults() {
  using enum Property;
  static const std::vector<TrainerFault> all{
      trainer_fault<PlainMean>("plain-mean", "averages the ranks' means over unequal shards",
                               shard_weighting),
      trainer_fault<MissingWorldScale>("missing-world-scale", "forgets the 1/W",
                                       gradient_equivalence),
      trainer_fault<MissingAccumulationScale>("missing-accumulation-scale", "forgets the 1/k",
                                              gradient_equivalence),
      trainer_fault<ShortLastWindow>("short-last-window", "divides a short batch by the full size",
                                     shard_weighting),
      trainer_fault<CountedPadding>("counted-padding", "counts padding in the mean",
                                    shard_weighting),
      trainer_fault<EmptyRankNan>("empty-rank-nan", "takes a mean over an empty shard",
                                  shard_weighting),
      trainer_fault<NoInitialBroadcast>("no-initial-broadcast",
                                        "lets each rank keep its own weights", replica_identity),
      trainer_fault<SkippedUpdate>("skipped-update", "skips the second update",
                                   training_equivalence),
      trainer_fault<ClippedBeforeReduction>("clipped-before-reduction",
                                            "clips each rank's own gradient", gradient_equivalence),
      trainer_fault<ClippedByShardNorm>("clipped-by-shard-norm", "clips each shard by its own norm",
                                        training_equivalence),
      trainer_fault<UnsynchronisedUnusedParameter>(
          "unsynchronised-unused-parameter", "updates only what this rank used", replica_identity),
      trainer_fault<SynchronisedEveryMicroBatch>("synchronised-every-micro-batch",
                                                 "reduces while it accumulates", traffic),
      trainer_fault<NoSampler>("no-sampler", "gives every rank the same rows",
                               training_equivalence),
      trainer_fault<NoNewShuffle>("no-new-shuffle", "repeats the first epoch's order",
                                  training_equivalence)};
  return all;
}

ReplicaFactory replica_factory(std::string_view mistake) {
  if (mistake.empty()) return make_reference_replica;
  for (const TrainerFault& known : trainer_faults()) {
    if (known.planted.name == mistake) return known.make;
  }
  throw std::invalid_argument("no such mistake: " + std::string(mistake));
}

}  // namespace lockstep
