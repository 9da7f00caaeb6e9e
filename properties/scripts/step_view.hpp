#pragma once

#include "properties/scripts/fit.hpp"
#include "properties/scripts/record.hpp"

namespace lockstep::script {

/// One step of all ranks, with each gradient as one vector. Every rank must have made its update.
///
/// The vectors cover the parameters that an optimizer updates in this step, so that the steps of a
/// generator and of a discriminator are each judged by their own.
class StepView {
 public:
  StepView(const Ranks& ranks, std::size_t index);

  struct Segment {
    std::size_t parameter;
    std::size_t offset;
    std::size_t size;

    std::span<const double> of(const Vector& vector) const { return {&vector[offset], size}; }
  };

  /// What one micro-batch of one rank contributed.
  struct Part {
    std::size_t rank;
    std::size_t position;
    const MicroBatch* micro_batch;
    Vector gradient;
  };

  std::size_t index() const { return index_; }
  std::size_t world() const { return ranks_.size(); }
  const Record& rank(std::size_t number) const { return ranks_[number]; }
  const Step& step(std::size_t rank) const { return ranks_[rank].steps[index_]; }
  const std::vector<Segment>& segments() const { return segments_; }
  const Parameter& parameter(const Segment& segment) const {
    return ranks_[0].parameters[segment.parameter];
  }
  const std::vector<Part>& parts() const { return parts_; }

  /// Lays out a gradient of any process. One that it does not have counts as zero.
  Vector flatten(const Gradient& gradient, const Record& owner) const;
  /// For each rank, the whole model's gradient at the update. What a rank does not hold, such as
  /// another's shard, is filled in from a rank that does.
  std::vector<Vector> updates() const;
  /// The same just before clipping. It is empty unless all ranks clip once the gradient is whole.
  std::vector<Vector> before_clipping() const;
  /// The first clipping on that rank, if gradients were still reduced after it.
  const Clip* early_clip(std::size_t rank) const;
  /// The sum of each rank's own parts.
  std::vector<Vector> local_sums() const;

 private:
  std::vector<Vector> assemble(const std::vector<const Gradient*>& gradients) const;

  const Ranks& ranks_;
  std::size_t index_;
  std::vector<Segment> segments_;
  std::size_t size_ = 0;
  std::vector<Part> parts_;
};

/// The number of steps, from the first on, in which all ranks make their update together.
std::size_t steps_in_common(const Ranks& ranks);

/// How many collectives of the whole world the rank has made among its first `calls`. Ranks that
/// keep together have made the same number at the same point of the loop.
std::size_t world_calls(const Record& rank, std::size_t calls, std::size_t world);

}  // namespace lockstep::script
