#include "properties/selftest/mutation.hpp"

#include <fmt/core.h>

namespace lockstep {
namespace {

/// The step to be mutated, within the schedules of all ranks.
struct MutationSite {
  std::vector<Schedule>& schedules;
  int rank;
  std::size_t index;
  Random& random;

  Schedule& schedule() const { return schedules[static_cast<std::size_t>(rank)]; }
  std::vector<Step>& steps() const { return schedule().steps; }
  Step& step() const { return steps()[index]; }
  auto position() const { return steps().begin() + static_cast<std::ptrdiff_t>(index); }
  bool is(Step::Kind kind) const { return step().kind == kind; }
  std::span<Transfer> operands() const {
    return std::span(schedule().operands)
        .subspan(step().first_operand, step().reads + step().writes);
  }
  Transfer& random_operand() const { return operands()[random.up_to(operands().size() - 1)]; }

  /// Returns the receive that matches this step's first send, or null if there is none.
  Transfer* matching_receive() const {
    if (!is(Step::Kind::exchange) || step().reads == 0) return nullptr;
    const int peer = operands()[0].peer;
    std::size_t earlier = 0;
    for (const Step& before : std::span(steps()).first(index)) {
      for (const Transfer& send : schedule().reads(before))
        earlier += before.kind == Step::Kind::exchange && send.peer == peer ? 1 : 0;
    }
    Schedule& theirs = schedules[static_cast<std::size_t>(peer)];
    for (const Step& other : theirs.steps) {
      for (std::uint32_t i = 0; other.kind == Step::Kind::exchange && i < other.writes; ++i) {
        Transfer& receive = theirs.operands[other.first_operand + other.reads + i];
        if (receive.peer == rank && earlier-- == 0) return &receive;
      }
    }
    return nullptr;
  }

  /// Shortens this step's first send and its receive by one element, or to no elements. Returns
  /// false if the step has no such send.
  bool shorten_transfer(bool to_nothing) const {
    Transfer* receive = matching_receive();
    if (receive == nullptr) return false;
    receive->range.count = operands()[0].range.count = to_nothing ? 0 : receive->range.count - 1;
    return true;
  }
};

/// One kind of mutation. `apply` returns false if it makes no sense at the given step.
struct MutationKind {
  const char* name;
  bool (*apply)(const MutationSite&);
};

const std::vector<MutationKind> mutation_kinds{
    {"drop the step",
     [](const MutationSite& at) {
       at.steps().erase(at.position());
       return true;
     }},
    {"repeat the step",
     [](const MutationSite& at) {
       at.steps().insert(at.position(), Step(at.step()));
       return true;
     }},
    {"swap it with the next",
     [](const MutationSite& at) {
       if (at.index + 1 == at.steps().size()) return false;
       std::swap(at.step(), at.steps()[at.index + 1]);
       return true;
     }},
    {"copy in place of reducing",
     [](const MutationSite& at) {
       if (!at.is(Step::Kind::reduce)) return false;
       at.operands()[1] = at.operands()[at.random.up_to(1)];
       at.step() = {Step::Kind::copy, at.step().first_operand + 1, 1, 1, at.step().source};
       return true;
     }},
    {"swap the operands",
     [](const MutationSite& at) {
       if (at.step().reads < 2) return false;
       std::swap(at.operands()[0], at.operands()[1]);
       return true;
     }},
    {"swap an operand with the next reduction's",
     [](const MutationSite& at) {
       const auto next = std::find_if(at.position() + 1, at.steps().end(),
                                      [](const Step& s) { return s.kind == Step::Kind::reduce; });
       if (!at.is(Step::Kind::reduce) || next == at.steps().end()) return false;
       std::swap(at.operands()[1], at.schedule().operands[next->first_operand + 1]);
       return true;
     }},
    {"move a range",
     [](const MutationSite& at) {
       Range& range = at.random_operand().range;
       const std::size_t distance = at.random.one_in(2) ? 1 : range.count;
       range.offset += at.random.one_in(2) ? distance : -distance;
       return true;
     }},
    {"use another buffer",
     [](const MutationSite& at) {
       Buffer& buffer = at.random_operand().range.buffer;
       buffer = static_cast<Buffer>((static_cast<int>(buffer) + at.random.between(1, 2)) % 3);
       return true;
     }},
    {"leave out the last element",
     [](const MutationSite& at) {
       if (at.is(Step::Kind::exchange)) return at.shorten_transfer(false);
       for (Transfer& operand : at.operands()) --operand.range.count;
       return true;
     }},
    {"drop a send and its receive",
     [](const MutationSite& at) { return at.shorten_transfer(true); }},
    {"name another peer", [](const MutationSite& at) {
       if (!at.is(Step::Kind::exchange)) return false;
       int& peer = at.random_operand().peer;
       peer = (peer + 1) % static_cast<int>(at.schedules.size());
       return true;
     }}};

}  // namespace

std::optional<Mutant> mutate(const Algorithm& original, const Shape& shape, Random& random) {
  std::vector<Schedule> schedules;
  schedules.reserve(static_cast<std::size_t>(shape.world));
  for (int rank = 0; rank < shape.world; ++rank)
    schedules.push_back(original.schedule(shape, rank));
  MutationSite site{schedules, random.between(0, shape.world - 1), 0, random};
  if (site.steps().empty()) return std::nullopt;
  site.index = random.up_to(site.steps().size() - 1);
  const std::string where =
      fmt::format("{} (rank {}, step {})", describe(site.step().source), site.rank, site.index + 1);
  const MutationKind change = random.pick(mutation_kinds);
  if (!change.apply(site)) return std::nullopt;

  Mutant mutant{{.name = original.name, .claim = original.claim}, where + ": " + change.name};
  mutant.algorithm.emitter(shape.collective) = [schedules](Builder& b) {
    replay(schedules[static_cast<std::size_t>(b.rank())], b);
  };
  return mutant;
}

}  // namespace lockstep
