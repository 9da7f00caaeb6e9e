#pragma once

#include "trainers/job/batch_plan.hpp"
#include "trainers/model/optimizer.hpp"
#include "trainers/parallel/buckets.hpp"
#include "trainers/parallel/step_report.hpp"

namespace lockstep {

/// One rank of data-parallel training. All four strategies run the same step, and differ in which
/// of three things they shard:
///
///            optimizer   gradients   weights    collectives for each bucket
///   ddp      whole       whole       whole      all-reduce, once a step
///   zero1    sharded     whole       whole      reduce-scatter and all-gather, once a step
///   zero2    sharded     sharded     whole      reduce-scatter each micro-batch, all-gather once
///   fsdp     sharded     sharded     sharded    two all-gathers and a reduce-scatter
///                                               each micro-batch
///
/// The virtual functions mark the places where real trainers go wrong. Planted faults override
/// them.
class Replica {
 public:
  /// All four arguments must outlive the replica.
  Replica(const Job& job, const Settings& settings, Communicator& communicator, Device& device);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;
  virtual ~Replica() = default;

  /// Keeps everything but the gradients from a target that compresses. Call it before `load`.
  void bypass_compression(SideChannel channel) { comm_.bypass_compression(std::move(channel)); }
  /// Loads a state, and broadcasts rank 0's weights to all ranks. Every rank must call it.
  void load(const TrainingState& state);
  bool finished() const { return step_ >= plan_.steps(); }
  std::size_t next_step() const { return step_; }
  /// Takes one optimizer step. Every rank must call it.
  StepReport step(Detail detail = Detail::tensors);

 protected:
  struct Bucket : BucketLayout {
    Storage weights{};       ///< Under FSDP, this exists only while its layer runs.
    Storage gradient{};      ///< If gradients are sharded, this exists only until it is reduced.
    Storage wire{};          ///< In mixed precision, the narrow copy of the gradient that is sent.
    Storage weight_shard{};  ///< Used only if weights are sharded.
    Storage gradient_shard{};  ///< Used only if gradients are sharded.
    Moments moments{};
    bool in_flight = false;
  };

  virtual void share_initial_weights(Tensor weights);
  virtual Rows shard(std::size_t step) const;
  /// Returns the factor for this rank's loss terms. Every rank must call it.
  virtual double loss_scale(const Rows& rows);
  virtual bool reduces_after(std::size_t micro_batch) const;
  virtual void start_reduction(Bucket& bucket);
  virtual void finish_reductions();
  /// Replaces this rank's loss with the sum over all ranks, and its used layers with those that any
  /// rank used. Every rank must call it.
  virtual void reduce_loss_and_usage(double& loss, std::vector<bool>& used_layers);
  /// Returns the norm of the whole gradient. Every rank must call it.
  virtual double gradient_norm();
  virtual void update(const std::vector<bool>& used_layers, double norm);

  /// Returns the part of a bucket's tensor that this rank updates.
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
  // This is declared after the buckets so that it is destroyed first, and waits for pending
  // collectives before their memory is freed.
  ReplicaComm comm_;
  std::size_t step_ = 0;

 private:
  Storage zeros(std::size_t count) { return device_.zeros(job_.compute_dtype(), 1, count); }
  /// Points the bucket's parameters at their places in `storage`.
  void view(const Bucket& bucket, Tensor storage, std::vector<Tensor>& views) const;
  /// Runs `work` and times it. Under FSDP, gathers the layer's weights first and frees them after.
  template <class Work>
  void with_weights(std::size_t layer, Phase::Kind kind, Work work);
  double micro_step(std::span<const std::size_t> rows, double scale, bool reduce,
                    std::vector<bool>& used_layers);
  /// Returns the offset and count, among the model's elements, of this rank's part of the bucket.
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
