#include "properties/scripts/step_view.hpp"

#include <algorithm>
#include <set>

namespace lockstep::script {

StepView::StepView(const Ranks& ranks, std::size_t index) : ranks_(ranks), index_(index) {
  for (std::size_t i = 0; i < ranks[0].parameters.size(); ++i) {
    const auto holds = [&](const Record& rank) { return rank.steps[index].update->held[i]; };
    const std::size_t size = ranks[0].parameters[i].sketch_length;
    if (size == 0 || std::ranges::none_of(ranks, holds)) continue;
    segments_.push_back({i, size_, size});
    size_ += size;
  }
  for (std::size_t rank = 0; rank < world(); ++rank) {
    std::size_t position = 0;
    for (const MicroBatch& micro_batch : step(rank).micro_batches)
      parts_.push_back({rank, position++, &micro_batch, flatten(micro_batch.local, ranks[rank])});
  }
}

Vector StepView::flatten(const Gradient& gradient, const Record& owner) const {
  Vector flat(size_);
  for (const Segment& segment : segments_) {
    std::size_t at = segment.parameter;
    const std::string& name = parameter(segment).name;
    if (at >= owner.parameters.size() || owner.parameters[at].name != name) {
      at = static_cast<std::size_t>(std::ranges::find(owner.parameters, name, &Parameter::name) -
                                    owner.parameters.begin());
    }
    if (at < gradient.size() && gradient[at].size() == segment.size)
      std::ranges::copy(gradient[at], &flat[segment.offset]);
  }
  return flat;
}

std::vector<Vector> StepView::assemble(const std::vector<const Gradient*>& gradients) const {
  std::vector<Vector> wholes(world(), Vector(size_));
  for (std::size_t viewer = 0; viewer < world(); ++viewer) {
    for (const Segment& segment : segments_) {
      std::set<std::string> shards;
      for (std::size_t turn = 0; turn < world(); ++turn) {
        const std::size_t rank = (viewer + turn) % world();
        if (!step(rank).update->held[segment.parameter] ||
            !shards.insert(ranks_[rank].parameters[segment.parameter].shard).second)
          continue;
        const Vector& sketch = (*gradients[rank])[segment.parameter];
        for (std::size_t i = 0; i < sketch.size(); ++i)
          wholes[viewer][segment.offset + i] += sketch[i];
      }
    }
  }
  return wholes;
}

std::vector<Vector> StepView::updates() const {
  std::vector<const Gradient*> gradients;
  for (std::size_t rank = 0; rank < world(); ++rank)
    gradients.push_back(&step(rank).update->gradient);
  return assemble(gradients);
}

std::vector<Vector> StepView::before_clipping() const {
  std::vector<const Gradient*> gradients;
  for (std::size_t rank = 0; rank < world(); ++rank) {
    const Step& own = step(rank);
    if (own.clips.size() != 1 || own.clips[0].micro_batches_before != own.micro_batches.size() ||
        early_clip(rank) != nullptr)
      return {};
    gradients.push_back(&own.clips[0].gradient);
  }
  return assemble(gradients);
}

const Clip* StepView::early_clip(std::size_t rank) const {
  const Step& own = step(rank);
  for (const Clip& clip : own.clips) {
    if (clip.micro_batches_before == 0 || clip.calls_before > own.update->calls_before) continue;
    const std::size_t pass_began = own.micro_batches[clip.micro_batches_before - 1].calls_before;
    if (ranks_[rank].reduced_elements(pass_began, clip.calls_before) == 0 &&
        ranks_[rank].reduced_elements(clip.calls_before, own.update->calls_before) > 0)
      return &clip;
  }
  return nullptr;
}

std::vector<Vector> StepView::local_sums() const {
  std::vector<Vector> sums(world(), Vector(size_));
  for (const Part& part : parts_) add_scaled(sums[part.rank], 1, part.gradient);
  return sums;
}

std::size_t world_calls(const Record& rank, std::size_t calls, std::size_t world) {
  return static_cast<std::size_t>(
      std::ranges::count_if(std::span(rank.calls).first(calls), [&](const CollectiveCall& call) {
        return !call.is_transfer() && call.members.size() == world;
      }));
}

std::size_t steps_in_common(const Ranks& ranks) {
  for (std::size_t index = 0;; ++index) {
    std::set<std::size_t> calls;
    for (const Record& rank : ranks) {
      if (index >= rank.steps.size() || !rank.steps[index].update) return index;
      calls.insert(world_calls(rank, rank.steps[index].update->calls_before, ranks.size()));
    }
    if (calls.size() > 1) return index;
  }
}

}  // namespace lockstep::script
