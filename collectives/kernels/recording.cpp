#include "collectives/kernels/recording.hpp"

namespace lockstep::kernel {

Recording::Recording(int rank, int world, int block, int blocks, std::size_t capacity,
                     std::size_t lanes) {
  rank_ = rank;
  world_ = world;
  block_ = block;
  blocks_ = blocks;
  capacity_ = capacity;
  lanes_ = lanes;
}

void Recording::record(const Launch& launch, bool in_place, std::size_t& budget) {
  actions.clear();
  places.clear();
  count_ = launch.count;
  registered_ = launch.registered;
  in_place_ = in_place;
  budget_ = &budget;
  launch.body(*this);
}

bool Recording::registered() {
  spend(1);
  has_asked_if_registered = true;
  return registered_;
}

void Recording::spend(int cost) {
  if (*budget_ < static_cast<std::size_t>(cost)) throw TooManySteps();
  *budget_ -= static_cast<std::size_t>(cost);
}

std::uint64_t Recording::next_round() {
  spend(1);
  return ++round_;
}

void Recording::copy(Place to, Place from, std::size_t elements, SourceLine source) {
  fold(&to, 1, &from, 1, elements, source);
  actions.back().kind = Action::Kind::copy;
}

void Recording::fold(const Place* to, int copies, const Place* from, int operands,
                     std::size_t elements, SourceLine source) {
  actions.push_back({Action::Kind::reduce, source, places.size(), copies, operands, elements});
  copies = std::clamp(copies, 0, most_ranks);
  operands = std::clamp(operands, 0, most_ranks);
  spend(1 + copies + operands);
  places.insert(places.end(), to, to + copies);
  places.insert(places.end(), from, from + operands);
}

void Recording::sync() {
  spend(1);
  actions.push_back({Action::Kind::sync});
}

void Recording::signal(int slot, std::uint64_t epoch, Order order, SourceLine source) {
  wait_at_least(rank_, slot, epoch, order, source);
  actions.back().kind = Action::Kind::signal;
}

void Recording::wait_at_least(int peer, int slot, std::uint64_t epoch, Order order,
                              SourceLine source) {
  spend(1);
  actions.push_back({.kind = Action::Kind::wait,
                     .source = source,
                     .peer = peer,
                     .slot = slot,
                     .epoch = epoch,
                     .order = order});
}

}  // namespace lockstep::kernel
