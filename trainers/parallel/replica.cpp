#include "trainers/parallel/replica.hpp"

#include <cmath>
#include <thread>
#include <utility>

#include "collectives/support/stopwatch.hpp"
#include "trainers/model/single_process.hpp"

namespace lockstep {

Replica::Replica(const Job& job, const Settings& settings, Communicator& communicator,
                 Device& device)
    : job_(job),
      settings_(settings),
      device_(device),
      model_(job.model),
      plan_(job, settings, communicator.world()),
      comm_(communicator, device),
      weight_views_(model_.parameters.size()),
      gradient_views_(model_.parameters.size()) {
  for (const BucketLayout& layout : lay_out_buckets(job, model_, settings, comm_.world())) {
    Bucket& bucket = buckets_.emplace_back(Bucket{layout});
    const std::size_t share = owned({.rows = 1, .columns = layout.padded}).count();
    bucket.moments = Moments(device, job, share);
    if (settings.shards_weights()) bucket.weight_shard = zeros(share);
    if (settings.shards_gradients()) bucket.gradient_shard = zeros(share);
  }
}

void Replica::load(const TrainingState& state) {
  for (Bucket& bucket : buckets_) {
    bucket.weights = zeros(bucket.padded);
    const Tensor weights = bucket.weights->part(0, bucket.count);
    device_.upload(weights, std::span(state.weights).subspan(bucket.offset, bucket.count));
    share_initial_weights(weights);
    view(bucket, weights, weight_views_);
    if (settings_.shards_weights()) {
      device_.copy(*bucket.weight_shard, owned(*bucket.weights));
      bucket.weights = {};
    }

    const auto [first, count] = owned_range(bucket);
    if (!state.first_moment.empty()) {
      device_.upload(bucket.moments.first(0, count),
                     std::span(state.first_moment).subspan(first, count));
    }
    if (!state.second_moment.empty()) {
      device_.upload(bucket.moments.second(0, count),
                     std::span(state.second_moment).subspan(first, count));
    }
  }
  step_ = state.step;
  updates_ = state.updates;
  report_.starting_weights = weight_pieces();
}

StepReport Replica::step(Detail detail) {
  const Stopwatch watch;
  comm_.reset();
  if (!settings_.delays.empty()) {
    const double seconds = settings_.delays.at(static_cast<std::size_t>(comm_.rank()));
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
  for (const Bucket& bucket : buckets_) {
    device_.clear(*bucket.gradient);
    device_.clear(*bucket.gradient_shard);
  }

  // A rank with no rows still joins every collective, adding zeros. Otherwise the others would
  // hang.
  const Rows rows = shard(step_);
  const double scale = loss_scale(rows);
  std::vector<bool> used_layers(model_.layers.size());
  for (std::size_t micro = 0; micro < settings_.accumulate; ++micro) {
    report_.loss += micro_step(micro_batch(rows, micro, settings_.accumulate), scale,
                               reduces_after(micro), used_layers);
  }
  reduce_loss_and_usage(report_.loss, used_layers);
  if (job_.optimizer.clip_norm > 0) report_.norm = gradient_norm();
  const Stopwatch updating;
  update(used_layers, report_.norm);
  comm_.timeline.add(Phase::Kind::update, updating);
  if (settings_.shards_optimizer() && !settings_.shards_weights()) {
    for (const Bucket& bucket : buckets_) comm_.run(Collective::all_gather, *bucket.weights);
  }

  device_.finish();
  report_.seconds = watch.seconds();
  report_.waiting_seconds = comm_.waiting_seconds;
  report_.timeline = comm_.timeline.phases();
  report_.step = step_++;
  report_.rows = rows;
  report_.payload = comm_.payload;
  report_.bookkeeping = comm_.bookkeeping;
  report_.resting_bytes = device_.bytes_in_use();
  report_.updates = updates_;
  if (detail == Detail::figures) return std::exchange(report_, {});
  report_.weights = weight_pieces();
  report_.gradient = owned_pieces([&](const Bucket& b, std::size_t) { return owned_gradient(b); });
  if (detail == Detail::moments) {
    report_.first_moment =
        owned_pieces([](auto& b, std::size_t n) { return b.moments.first(0, n); });
    report_.second_moment =
        owned_pieces([](auto& b, std::size_t n) { return b.moments.second(0, n); });
  }
  return std::exchange(report_, {});
}

double Replica::micro_step(std::span<const std::size_t> rows, double scale, bool reduce,
                           std::vector<bool>& used_layers) {
  Pass pass(device_, job_, model_, rows);
  for (std::size_t layer = 0; layer < model_.layers.size(); ++layer) {
    with_weights(layer, Phase::Kind::forward, [&] { pass.forward(layer, weight_views_); });
    if (pass.uses(layer)) used_layers[layer] = true;
  }
  const double loss = pass.loss(scale);

  auto unopened = buckets_.begin();
  auto unready = buckets_.begin();
  for (std::size_t layer = model_.layers.size(); layer-- > 0;) {
    const std::size_t first_parameter = model_.layers[layer].weight;
    for (; unopened != buckets_.end() && unopened->end_parameter > first_parameter; ++unopened) {
      if (!unopened->gradient) unopened->gradient = zeros(unopened->padded);
      view(*unopened, *unopened->gradient, gradient_views_);
    }
    with_weights(layer, Phase::Kind::backward,
                 [&] { pass.backward(layer, weight_views_, gradient_views_); });
    // Buckets start even if this rank did not use them, so that all ranks start the same buckets in
    // the same order.
    const bool may_start = reduce && (settings_.overlap || layer == 0);
    for (; may_start && unready != unopened && unready->first_parameter >= first_parameter;
         ++unready) {
      start_reduction(*unready);
      if (layer > 0) ++report_.overlapped_buckets;
    }
  }
  if (reduce) finish_reductions();
  return loss;
}

template <class Work>
void Replica::with_weights(std::size_t layer, Phase::Kind kind, Work work) {
  Bucket* gathered = settings_.shards_weights() ? &buckets_[buckets_.size() - 1 - layer] : nullptr;
  if (gathered != nullptr) {
    gathered->weights = zeros(gathered->padded);
    device_.copy(owned(*gathered->weights), *gathered->weight_shard);
    comm_.run(Collective::all_gather, *gathered->weights);
    view(*gathered, *gathered->weights, weight_views_);
  }
  std::size_t bytes = 0;
  for (const Bucket& b : buckets_)
    bytes += b.weights->bytes().size() + b.weight_shard->bytes().size();
  report_.peak_weight_bytes = std::max(report_.peak_weight_bytes, bytes);
  const Stopwatch began;
  work();
  comm_.timeline.add(kind, began);
  if (gathered != nullptr) gathered->weights = {};
}

void Replica::share_initial_weights(Tensor weights) { comm_.run(Collective::broadcast, weights); }

Rows Replica::shard(std::size_t step) const { return plan_.shard(step, comm_.rank()); }

double Replica::loss_scale(const Rows& rows) {
  const std::size_t mine = job_.terms(rows);
  if (settings_.weighting == Weighting::plain) {
    return mean_scale(static_cast<double>(mine) * comm_.world());
  }
  // Every loss term is divided once, by the number of terms on all ranks, so shards and
  // micro-batches of any size can simply be added. The count is sent as two digits in base 2^15, so
  // that it stays exact even in f32.
  constexpr std::size_t base = 1 << 15;
  const std::size_t high = mine / base;
  const auto digits = comm_.sum(job_.compute_dtype(),
                                {static_cast<double>(high), static_cast<double>(mine % base)});
  return mean_scale(digits[0] * base + digits[1]);
}

bool Replica::reduces_after(std::size_t micro_batch) const {
  return settings_.shards_gradients() || micro_batch + 1 == settings_.accumulate;
}

void Replica::start_reduction(Bucket& bucket) {
  // Keep only one full bucket in flight, or sharding the gradients would save no memory.
  if (settings_.shards_gradients()) Replica::finish_reductions();
  if (job_.dtype != job_.compute_dtype()) {
    bucket.wire = device_.zeros(job_.dtype, 1, bucket.padded);
    device_.copy(*bucket.wire, *bucket.gradient);
  }
  comm_.start(settings_.shards_optimizer() ? Collective::reduce_scatter : Collective::all_reduce,
              bucket.wire ? *bucket.wire : *bucket.gradient);
  bucket.in_flight = true;
}

void Replica::finish_reductions() {
  comm_.finish_all();
  for (Bucket& bucket : buckets_) {
    if (!std::exchange(bucket.in_flight, false)) continue;
    if (bucket.wire) device_.copy(owned(*bucket.gradient), owned(*bucket.wire));
    bucket.wire = {};
    if (settings_.shards_gradients()) {
      device_.add(*bucket.gradient_shard, owned(*bucket.gradient));
      bucket.gradient = {};
    }
  }
}

void Replica::reduce_loss_and_usage(double& loss, std::vector<bool>& used_layers) {
  std::vector<double> values(used_layers.begin(), used_layers.end());
  values.push_back(loss);
  values = comm_.sum(job_.compute_dtype(), values);
  for (std::size_t i = 0; i < used_layers.size(); ++i) used_layers[i] = values[i] != 0;
  loss = values.back();
}

double Replica::owned_sum_of_squares() const {
  double sum = 0;
  // A shard's padding is left out, because a codec need not keep it at zero.
  for (const Bucket& bucket : buckets_)
    sum += device_.sum_of_squares(owned_gradient(bucket).part(0, owned_range(bucket).second));
  return sum;
}

double Replica::gradient_norm() {
  const double mine = owned_sum_of_squares();
  return std::sqrt(settings_.shards_optimizer() ? comm_.sum(job_.compute_dtype(), {mine})[0]
                                                : mine);
}

void Replica::update(const std::vector<bool>& used_layers, double norm) {
  const double lr = learning_rate(job_.optimizer, step_);
  const double scale = clip_scale(job_.optimizer, norm);
  for (const Bucket& bucket : buckets_) {
    const auto [first, count] = owned_range(bucket);
    for (std::size_t i = bucket.first_parameter; i < bucket.end_parameter; ++i) {
      const Parameter& parameter = model_.parameters[i];
      // As in PyTorch, a parameter that no rank used keeps its weights and its state.
      if (!used_layers[parameter.layer]) continue;
      ++updates_[i];
      const std::size_t begin = std::max(first, parameter.offset);
      const std::size_t end = std::min(first + count, parameter.offset + parameter.count());
      if (begin >= end) continue;
      const std::size_t at = begin - first;
      const std::size_t length = end - begin;
      device_.update(job_.optimizer,
                     {owned_weights(bucket).part(at, length),
                      owned_gradient(bucket).part(at, length), bucket.moments.first(at, length),
                      bucket.moments.second(at, length), lr, scale, updates_[i]});
    }
  }
}

Tensor Replica::owned(Tensor whole) const {
  return settings_.shards_optimizer() ? share_of(whole, comm_.rank(), comm_.world()) : whole;
}

Tensor Replica::owned_weights(const Bucket& bucket) const {
  return settings_.shards_weights() ? *bucket.weight_shard : owned(*bucket.weights);
}

Tensor Replica::owned_gradient(const Bucket& bucket) const {
  return settings_.shards_gradients() ? *bucket.gradient_shard : owned(*bucket.gradient);
}

std::pair<std::size_t, std::size_t> Replica::owned_range(const Bucket& bucket) const {
  if (!settings_.shards_optimizer()) return {bucket.offset, bucket.count};
  const std::size_t share = bucket.padded / static_cast<std::size_t>(comm_.world());
  const std::size_t first = std::min(share * static_cast<std::size_t>(comm_.rank()), bucket.count);
  return {bucket.offset + first, std::min(share, bucket.count - first)};
}

void Replica::view(const Bucket& bucket, Tensor storage, std::vector<Tensor>& views) const {
  for (std::size_t i = bucket.first_parameter; i < bucket.end_parameter; ++i) {
    const Parameter& parameter = model_.parameters[i];
    views[i] =
        storage.view(parameter.offset - bucket.offset, parameter.rows(), parameter.shape.back());
  }
}

template <class Part>
Pieces Replica::owned_pieces(Part part) {
  Pieces pieces;
  for (const Bucket& bucket : buckets_) {
    const auto [first, count] = owned_range(bucket);
    const Tensor tensor = part(bucket, count);
    pieces.push_back({first, device_.download(tensor.part(0, std::min(count, tensor.count())))});
  }
  return pieces;
}

Pieces Replica::weight_pieces() {
  if (settings_.shards_weights()) {
    return owned_pieces([](const Bucket& bucket, std::size_t) { return *bucket.weight_shard; });
  }
  Pieces pieces;
  for (const Bucket& bucket : buckets_) {
    pieces.push_back({bucket.offset, device_.download(bucket.weights->part(0, bucket.count))});
  }
  return pieces;
}

}  // namespace lockstep
