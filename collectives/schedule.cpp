#include "collectives/schedule.hpp"

#include <algorithm>

namespace lockstep {
namespace {

int wrapped(int index, int size) { return (index % size + size) % size; }

}  // namespace

Range Range::chunks(int first, int end, int of) const {
  const auto start = [&](int chunk) {
    const auto index = static_cast<std::size_t>(chunk);
    const auto parts = static_cast<std::size_t>(of);
    return index * (count / parts) + std::min(index, count % parts);
  };
  return part(start(first), start(end) - start(first));
}

Range Range::chunk(int index, int of) const {
  const int first = wrapped(index, of);
  return chunks(first, first + 1, of);
}

int Builder::neighbour(int distance) const { return wrapped(rank_ + distance, shape_.world); }

Range Builder::input() const {
  return {Buffer::input, 0, input_count(shape_.collective, shape_.count, shape_.world)};
}

Range Builder::output() const {
  return {Buffer::output, 0, output_count(shape_.collective, shape_.count, shape_.world)};
}

Range Builder::scratch(std::size_t count) {
  const Range range{Buffer::scratch, schedule_.scratch_count, count};
  schedule_.scratch_count += count;
  return range;
}

void Builder::exchange(std::vector<Transfer> sends, std::vector<Transfer> receives,
                       SourceLine source) {
  const auto empty = [](const Transfer& transfer) { return transfer.range.count == 0; };
  std::erase_if(sends, empty);
  std::erase_if(receives, empty);
  if (sends.empty() && receives.empty()) return;
  schedule_.steps.push_back({.kind = Step::Kind::exchange,
                             .sends = std::move(sends),
                             .receives = std::move(receives),
                             .source = source});
}

void Builder::send(int peer, Range range, SourceLine source) {
  exchange({{peer, range}}, {}, source);
}

void Builder::receive(int peer, Range range, SourceLine source) {
  exchange({}, {{peer, range}}, source);
}

void Builder::reduce(Range to, Range left, Range right, SourceLine source) {
  if (to.count == 0 && left.count == 0 && right.count == 0) return;
  schedule_.steps.push_back(
      {.kind = Step::Kind::reduce, .to = to, .left = left, .right = right, .source = source});
}

void Builder::copy(Range to, Range from, SourceLine source) {
  if (to == from || (to.count == 0 && from.count == 0)) return;
  schedule_.steps.push_back({.kind = Step::Kind::copy, .to = to, .left = from, .source = source});
}

}  // namespace lockstep
