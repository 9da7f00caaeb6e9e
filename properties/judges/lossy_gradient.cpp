#include "properties/judges/lossy_gradient.hpp"

#include <cmath>

#include "trainers/job/batch_plan.hpp"
#include "trainers/parallel/buckets.hpp"

namespace lockstep {

std::vector<LossyRange> compressed_gradient_ranges(const TrainingRun& run, SingleProcess& reference,
                                                   const std::vector<StepReport>& reports,
                                                   double loss_scale,
                                                   const std::vector<double>& slack,
                                                   std::size_t divisor) {
  const Settings& settings = run.settings;
  const std::size_t ranks = reports.size();
  const auto world = static_cast<int>(ranks);
  const Model model(run.job.model);
  const LossyBound bound(*settings.lossy, run.job.dtype, world);
  std::vector<LossyRange> ranges(model.count);
  // Sharded gradients are reduced after every micro-batch, and the errors of those add up.
  const std::size_t reductions = settings.shards_gradients() ? settings.accumulate : 1;
  for (std::size_t part = 0; part < reductions; ++part) {
    std::vector<double> sent(model.count * ranks);
    std::vector<double> sizes(sent.size());
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const Gradient own =
          reference.gradient(micro_batch(reports[rank].rows, part, reductions), loss_scale);
      for (std::size_t i = 0; i < model.count; ++i) {
        sent[i * ranks + rank] = own.values[i];
        sizes[i * ranks + rank] = std::abs(own.values[i]) + slack[i];
      }
    }
    for (const BucketLayout& bucket : lay_out_buckets(run.job, model, settings, world)) {
      const std::vector<Neighbourhood> around = neighbourhoods(
          *settings.lossy, std::span(sizes).subspan(bucket.offset * ranks, bucket.count * ranks),
          ranks, false);
      for (std::size_t i = 0; i < bucket.count; ++i) {
        const LossyRange one = bound.range(
            std::span(sent).subspan((bucket.offset + i) * ranks, ranks), around[i], divisor);
        LossyRange& all = ranges[bucket.offset + i];
        const auto factor = static_cast<double>(divisor);
        all.ideal += factor * one.ideal;
        all.low += factor * (one.low - one.flush);
        all.high += factor * (one.high + one.flush);
        all.may_overflow = all.may_overflow || one.may_overflow;
      }
    }
  }
  return ranges;
}

}  // namespace lockstep
