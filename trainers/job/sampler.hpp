#pragma once

#include "trainers/job/job.hpp"

namespace lockstep {

/// Works like PyTorch's DistributedSampler, with an extra exact mode that neither repeats nor drops
/// a row. Rank r takes every world-th row of the epoch's order, starting at position r.
class Sampler {
 public:
  Sampler(const SamplerSpec& spec, std::size_t rows, int world);

  /// The number of rows in an epoch, after padding or dropping.
  std::size_t length() const;
  Rows order(std::size_t epoch) const;
  Rows indices(std::size_t epoch, int rank) const;

 private:
  SamplerSpec spec_;
  std::size_t rows_;
  std::size_t world_;
};

}  // namespace lockstep
