#include "trainers/job/sampler.hpp"

#include <numeric>

#include "collectives/support/random.hpp"

namespace lockstep {

Sampler::Sampler(const SamplerSpec& spec, std::size_t rows, int world)
    : spec_(spec), rows_(rows), world_(static_cast<std::size_t>(world)) {}

std::size_t Sampler::length() const {
  if (spec_.remainder == Remainder::exact) return rows_;
  return (rows_ + (spec_.remainder == Remainder::pad ? world_ - 1 : 0)) / world_ * world_;
}

Rows Sampler::order(std::size_t epoch) const {
  Rows rows(rows_);
  std::iota(rows.begin(), rows.end(), 0);
  if (spec_.shuffle) Random(spec_.seed, epoch).shuffle(rows);
  rows.resize(length());
  for (std::size_t i = rows_; i < rows.size(); ++i) rows[i] = rows[i - rows_];
  return rows;
}

Rows Sampler::indices(std::size_t epoch, int rank) const {
  const Rows all = order(epoch);
  Rows mine;
  for (auto i = static_cast<std::size_t>(rank); i < all.size(); i += world_) mine.push_back(all[i]);
  return mine;
}

}  // namespace lockstep
