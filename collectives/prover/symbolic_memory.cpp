#include "collectives/prover/symbolic_memory.hpp"

namespace lockstep {

Range resolve(const Range& range, const Shape& shape, int rank) {
  if (!shape.in_place || range.buffer == Buffer::scratch) return range;
  const std::size_t start = is_smaller_buffer(shape.collective, range.buffer)
                                ? static_cast<std::size_t>(rank) * shape.count
                                : 0;
  return {Buffer::output, start + range.offset, range.count};
}

bool overlap(const Range& a, const Range& b) {
  return a.buffer == b.buffer && a.offset < b.offset + b.count && b.offset < a.offset + a.count;
}

SymbolicMemory::BufferRuns::Position SymbolicMemory::BufferRuns::find(std::size_t offset) {
  const auto holds = [&] { return offset - last_->first < last_->second.count; };
  if (holds()) return last_;
  last_ = offset < last_->first ? std::prev(last_) : std::next(last_);
  if (!holds()) last_ = std::prev(runs_.upper_bound(offset));
  return last_;
}

SymbolicMemory::BufferRuns::Position SymbolicMemory::BufferRuns::cut(Position run,
                                                                     std::size_t offset) {
  const std::size_t kept = offset - run->first;
  Run rest = run->second;
  rest.count -= kept;
  rest.index += kept;
  run->second.count = kept;
  if (spare_.empty()) return runs_.emplace_hint(std::next(run), offset, rest);
  Runs::node_type node = std::move(spare_.back());
  spare_.pop_back();
  node.key() = offset;
  node.mapped() = rest;
  return runs_.insert(std::next(run), std::move(node));
}

void SymbolicMemory::BufferRuns::read(std::size_t offset, std::size_t count, Contents& into) {
  into.clear();
  while (count > 0) {
    const auto found = find(offset);
    const std::size_t skipped = offset - found->first;
    Run& run = into.emplace_back(found->second);
    run.count = std::min(count, run.count - skipped);
    run.index += skipped;
    offset += run.count;
    count -= run.count;
  }
}

void SymbolicMemory::BufferRuns::write(std::size_t offset, const Run& run) {
  auto first = find(offset);
  if (first->first < offset) first = cut(first, offset);
  while (first->second.count < run.count) {
    const auto next = std::next(first);
    const std::size_t lacking = run.count - first->second.count;
    if (next->second.count > lacking) cut(next, next->first + lacking);
    first->second.count += next->second.count;
    spare_.push_back(runs_.extract(next));
  }
  if (first->second.count > run.count) cut(first, offset + run.count);
  first->second = run;
  last_ = first;
}

SymbolicMemory::SymbolicMemory(const Shape& shape, std::size_t max_runs)
    : shape_(shape),
      trees_(shape.world),
      buffers_(static_cast<std::size_t>(shape.world)),
      runs_left_(max_runs) {
  const Range input{Buffer::input, 0, input_count(shape.collective, shape.count, shape.world)};
  for (int rank = 0; rank < shape.world && input.count > 0; ++rank) {
    const Range place = resolve(input, shape, rank);
    runs_of(rank, place.buffer).write(place.offset, {input.count, Trees::input_of(rank)});
  }
}

void SymbolicMemory::read(int rank, const Range& range, Contents& into) {
  const Range place = resolve(range, shape_, rank);
  runs_of(rank, place.buffer).read(place.offset, place.count, into);
}

void SymbolicMemory::write(int rank, const Range& range, const Contents& contents, Site writer) {
  if (contents.size() > runs_left_) throw TooManySteps();
  runs_left_ -= contents.size();
  const Range place = resolve(range, shape_, rank);
  std::size_t offset = place.offset;
  for (Run run : contents) {
    run.writer = writer;
    runs_of(rank, place.buffer).write(offset, run);
    offset += run.count;
  }
}

void SymbolicMemory::combine(const Contents& left, const Contents& right, Site site,
                             Contents& into) {
  into.clear();
  auto theirs = right.begin();
  std::size_t used = 0;
  for (Run ours : left) {
    while (ours.count > 0) {
      const std::size_t count = std::min(ours.count, theirs->count - used);
      const auto skew = static_cast<std::int64_t>(theirs->index + used - ours.index);
      into.push_back({count, trees_.combine(ours.tree, theirs->tree, skew, site), ours.index});
      ours.count -= count;
      ours.index += count;
      used += count;
      if (used < theirs->count) continue;
      ++theirs;
      used = 0;
    }
  }
}

}  // namespace lockstep
