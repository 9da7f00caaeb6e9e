#pragma once

#include "trainers/job/batch_plan.hpp"
#include "trainers/model/optimizer.hpp"
#include "trainers/parallel/buckets.hpp"
#include "trainers/parallel/step_report.hpp"

namespace lockstep {

/// One rank of data-parallel training. The four strategies are one step with three switches:
///
///            optimizer   gradients   weights    collectives for each bucket
///   ddp      whole       whole       whole      all-reduce, once a step
///   zero1    sharded     whole       whole      reduce-scatter and all-gather, once a step
///   zero2    sharded     sharded     whole      reduce-scatter each micro-batch, all-gather once
///   fsdp     sharded     sharded     sharded    two all-gathers and a reduce-scatter each
///   micro-batch
///
/// The virtual functions are the places where real trainers go wrong. Planted faults override them.
class Replica {
 public:
  /// All four must outlive the replica.
  Replica(const Job& job, const Settings& settings, Communicator& communicator, Device& device);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  virtual ~Replica() = default;

  /// Collective. Only rank 0's weights count.
  void load(const TrainingState& state);
  bool finished() const { return step_ >= plan_.steps(); }
  std::size_t next_step() const { return step_; }
  /// Collective: one optimizer step.
  StepReport step(Detail detail = Detail::tensors);

 protected:
  struct Bucket : BucketLayout {
    Storage weights{};         ///< Under FSDP, only while its layer runs.
    Storage gradient{};        ///< With sharded gradients, only until it is reduced.
    Storage wire{};            ///< In mixed precision, the gradient while it travels.
    Storage weight_shard{};    ///< With sharded weights.
    Storage gradient_shard{};  ///< With sharded gradients.
    Moments moments{};
    bool in_flight = false;
  };

  virtual void share_initial_weights(Tensor weights);
  virtual Rows shard(std::size_t step) const;
  /// Collective: what to multiply this rank's loss terms by.
  virtual double loss_scale(const Rows& rows);
  virtual bool reduces_after(std::size_t micro_batch) const;
  virtual void start_reduction(Bucket& bucket);
  virtual void finish_reductions();
  /// Collective: turns this rank's loss and the layers it used into those of all ranks.
  virtual void agree(double& loss, std::vector<bool>& used_layers);
  /// Collective: the norm of the whole gradient.
  virtual double gradient_norm();
  virtual void update(const std::vector<bool>& used_layers, double norm);

  /// The part of a bucket that this rank updates.
  Tensor owned(Tensor whole) const;
  Tensor owned_weights(const Bucket& bucket) const;
  Tensor owned_gradient(const Bucket& bucket) const;
  double owned_sum_of_squares() const;

  const Job& job_;
  const Settings& settings_;
  Device& device_;
  Model model_;
  BatchPlan plan_;
  std::vector<Bucket> buckets_;
  Links links_;  // After the buckets, so that it waits for collectives before their memory goes.
  std::size_t step_ = 0;

 private:
  Storage zeros(std::size_t count) { return device_.zeros(job_.compute_dtype(), 1, count); }
  /// Points the bucket's parameters at their places in `storage`.
  void view(const Bucket& bucket, Tensor storage, std::vector<Tensor>& views) const;
  /// Under FSDP, gathers a layer's weights for the time that `work` runs.
  template <class Work>
  void with_weights(std::size_t layer, Phase::Kind kind, Work work);
  double micro_step(std::span<const std::size_t> rows, double scale, bool reduce,
                    std::vector<bool>& used_layers);
  /// The first of the model's elements that this rank owns in the bucket, and their number.
  std::pair<std::size_t, std::size_t> owned_range(const Bucket& bucket) const;
  Pieces weight_pieces();
  template <class Part>
  Pieces owned_pieces(Part part);

  std::vector<Tensor> weight_views_;
  std::vector<Tensor> gradient_views_;
  std::vector<std::uint64_t> updates_;
  StepReport report_;
};

}  // namespace lockstep
