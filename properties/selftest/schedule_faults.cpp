#include "properties/selftest/schedule_faults.hpp"

#include <atomic>
#include <utility>

namespace lockstep {
namespace {

/// Emits the all-pairs all-reduce, with the named fault unless `fault` is empty.
void all_pairs(Builder& b, std::string_view fault) {
  const std::size_t count = b.input().count;
  const int world = b.world();
  const Range slots = b.scratch(count * static_cast<std::size_t>(world));
  const auto slot = [&](int rank) { return slots.chunk(rank, world); };
  if (fault != "schedule-forgets-own") b.copy(slot(b.rank()), b.input());

  std::vector<Transfer> sends;
  std::vector<Transfer> receives;
  for (int distance = 1; distance < world; ++distance) {
    const int peer = fault == "schedule-no-wrap" ? b.rank() + distance : b.neighbour(distance);
    sends.push_back({peer, b.input()});
    receives.push_back({peer, fault == "schedule-one-inbox" ? slot(b.rank() + 1) : slot(peer)});
    if (fault == "schedule-short-send") sends.back().range.count -= count % 2;
  }
  if (fault == "schedule-sends-first") b.exchange(std::exchange(sends, {}), {});
  b.exchange(sends, receives);
  if (fault == "schedule-extra-send" && b.rank() == 2) b.send(0, b.input());

  const int first = fault == "schedule-own-first" ? b.rank() : 0;
  int end = first + world;
  if (fault == "schedule-even-worlds" && world > 1) end -= world % 2;
  if (fault == "schedule-adds-twice" && world == 5) ++end;
  const Range sum = fault == "schedule-sums-in-input" ? b.input() : b.output();
  b.copy(sum, slot(first));
  if (fault == "schedule-shifted" && count > 1) b.copy(sum.part(0, 1), slot(first).part(1, 1));
  for (int rank = first + 1; rank < end; ++rank) {
    const std::size_t length =
        fault == "schedule-32-bit-count" ? static_cast<std::uint32_t>(count) : count;
    const std::size_t shift = fault == "schedule-past-the-end" ? 1 : 0;
    b.reduce(sum.part(0, length), sum.part(0, length), slot(rank).part(shift, length));
  }
  b.copy(b.output(), sum);

  static std::atomic<unsigned> calls = 0;
  if (fault == "schedule-keeps-state" && ++calls % 2 == 0) b.copy(slot(0), b.output());
}

Algorithm all_pairs_variant(const std::string& fault) {
  return {.name = fault.empty() ? "all-pairs" : fault,
          .all_reduce = [fault](Builder& b) { all_pairs(b, fault); },
          .claim =
              [fault](const Shape& shape, int) {
                const auto peers = static_cast<std::uint64_t>(
                    shape.world - (fault == "schedule-wrong-claim" ? 0 : 1));
                return Claim{peers * shape.count, shape.count > 0 ? peers : 0};
              },
          .steps = [fault](const Shape& shape) -> std::uint64_t {
            return shape.world == 1 ? 0 : fault == "schedule-wrong-steps" ? 2 : 1;
          }};
}

}  // namespace

Algorithm all_pairs_algorithm() { return all_pairs_variant(""); }
Algorithm faulty_algorithm(std::string_view name) {
  return all_pairs_variant(find_planted(name).name);
}

std::vector<Planted> schedule_faults() {
  using enum Property;
  std::vector<Planted> faults{
      {"schedule-past-the-end", "reads one element past its scratch", memory, "out-of-bounds"},
      {"schedule-sums-in-input", "sums in the caller's input", memory, "input-changed"},
      {"schedule-one-inbox", "receives from all peers into one place at once", memory, "race"},
      {"schedule-no-wrap", "names a peer past the last rank", protocol, "no-such-peer"},
      Planted{"schedule-short-send", "sends an even number of elements", protocol, "lengths-differ"}
          .with_other_causes({"deadlock"}),
      {"schedule-keeps-state", "gives other steps every second time", protocol,
       "unstable-schedule"},
      {"schedule-sends-first", "all ranks send before they receive", termination, "deadlock"},
      {"schedule-extra-send", "sends what nobody receives", termination, "unmatched-transfer"},
      {"schedule-even-worlds", "drops the last rank of an odd world", result, "missing-input"},
      {"schedule-32-bit-count", "reduces the count modulo 2^32", result, "missing-input"},
      {"schedule-adds-twice", "adds rank 0 twice in a world of 5", result, "doubled-input"},
      {"schedule-shifted", "starts one sum from the next element", result, "misplaced-data"},
      {"schedule-forgets-own", "sums scratch that it never wrote", result, "undefined-data"},
      {"schedule-own-first", "each rank starts its sum from itself", replica_identity,
       "ranks-differ"},
      {"schedule-wrong-claim", "claims a message too many", traffic, "not-as-claimed"},
      {"schedule-wrong-steps", "claims a step too many", traffic, "steps-not-as-claimed"}};
  for (Planted& fault : faults) fault.kind = Planted::Kind::in_schedule;
  return faults;
}

}  // namespace lockstep
