#include "trainers/parallel/buckets.hpp"

namespace lockstep {

std::vector<std::vector<std::size_t>> assign_buckets(std::span<const std::size_t> bytes,
                                                     std::size_t first_limit, std::size_t limit) {
  std::vector<std::vector<std::size_t>> buckets;
  std::size_t room = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (room == 0) {
      room = buckets.empty() ? first_limit : limit;
      buckets.emplace_back();
    }
    buckets.back().push_back(i);
    room -= std::min(room, bytes[i]);
  }
  return buckets;
}

std::vector<BucketLayout> lay_out_buckets(const Job& job, const Model& model,
                                          const Settings& settings, int world) {
  std::vector<BucketLayout> layouts;
  const std::size_t parts = settings.shards_optimizer() ? static_cast<std::size_t>(world) : 1;
  std::size_t end = model.parameters.size();
  const auto add_from = [&](std::size_t first) {
    const std::size_t offset = model.parameters[first].offset;
    const std::size_t count = (layouts.empty() ? model.count : layouts.back().offset) - offset;
    layouts.push_back({first, end, offset, count, (count + parts - 1) / parts * parts});
    end = first;
  };

  if (settings.shards_weights()) {
    for (auto layer = model.layers.rbegin(); layer != model.layers.rend(); ++layer) {
      add_from(layer->weight);
    }
    return layouts;
  }
  std::vector<std::size_t> bytes;
  for (auto next = model.parameters.rbegin(); next != model.parameters.rend(); ++next) {
    bytes.push_back(next->count() * size_of(job.compute_dtype()));
  }
  const std::size_t limit = settings.bucket_bytes;
  for (const auto& bucket : assign_buckets(bytes, std::min(first_bucket_bytes, limit), limit)) {
    add_from(end - bucket.size());
  }
  return layouts;
}

}  // namespace lockstep
