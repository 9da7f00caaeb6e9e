// Shuffles, votes and the other instructions at which chosen lanes of a warp meet.

#include "simulator/warps/atomics.hpp"
#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

/// Lanes that meet. They may have come to different instructions, so long as those are alike.
class Meeting {
 public:
  Meeting(Warp& warp, const std::array<const Instruction*, warp_size>& instructions, Lanes lanes)
      : warp_(warp),
        instructions_(instructions),
        lanes_(lanes),
        first_(*instructions[first_lane(lanes)]) {
    if (first_.sources.size() < 2) return;
    const std::uint64_t mask =
        first_.width == 0 ? UINT32_MAX : UINT64_MAX >> (64 - 8 * first_.width);
    for_each_lane(lanes, [&](unsigned lane) { values_[lane] = operand(lane, 1) & mask; });
  }

  void run() {
    const Lanes ballot = lanes_where([](std::uint64_t value) { return value & 1; });
    const std::uint64_t first_value = values_[first_lane(lanes_)];
    const auto equal_to = [&](std::uint64_t wanted) {
      return lanes_where([&](std::uint64_t value) { return value == wanted; });
    };
    switch (first_.variant) {
      case Variant::wait: break;
      case Variant::all: give_all(ballot == lanes_); break;
      case Variant::any: give_all(ballot != 0); break;
      case Variant::uniform: give_all(ballot == 0 || ballot == lanes_); break;
      case Variant::ballot: give_all(ballot); break;
      case Variant::match_all:
        give_all(equal_to(first_value) == lanes_ ? lanes_ : 0, equal_to(first_value) == lanes_);
        break;
      case Variant::match_any:
        for_each_lane(lanes_, [&](unsigned lane) { give(lane, equal_to(values_[lane]), false); });
        break;
      case Variant::elect:
        for_each_lane(lanes_, [&](unsigned lane) {
          give(lane, first_lane(lanes_), lane == first_lane(lanes_));
        });
        break;
      case Variant::reduce: {
        std::uint64_t total = first_value;
        for_each_lane(lanes_ & (lanes_ - 1), [&](unsigned lane) {
          total = apply(first_.arithmetic, total, values_[lane]);
        });
        give_all(total);
        break;
      }
      default: for_each_lane(lanes_, [&](unsigned lane) { shuffle(lane); });
    }
    if (warp_.agents.size() > 1 && warp_.hardware.memory.conditions.weak_memory) share_pasts();
  }

 private:
  std::uint64_t operand(unsigned lane, std::size_t index) const {
    return warp_.row(instructions_[lane]->sources[index])[lane];
  }

  template <class Test>
  Lanes lanes_where(Test test) const {
    Lanes found = 0;
    for_each_lane(lanes_, [&](unsigned lane) { found |= test(values_[lane]) ? 1U << lane : 0; });
    return found;
  }

  void give(unsigned lane, std::uint64_t value, bool predicate) {
    warp_.result_row(instructions_[lane]->results[0])[lane] = value;
    warp_.result_row(instructions_[lane]->results[1])[lane] = predicate;
  }

  void give_all(std::uint64_t value, bool predicate = false) {
    for_each_lane(lanes_, [&](unsigned lane) { give(lane, value, predicate); });
  }

  void shuffle(unsigned lane) {
    constexpr std::uint64_t undefined = 0x7badbeef;  // For a value from a lane that takes no part.
    const auto self = static_cast<int>(lane);
    const auto distance = static_cast<int>(operand(lane, 2) & 31);
    const auto segment = static_cast<int>(operand(lane, 3) >> 8 & 31);
    const int bound = (self & segment) | (static_cast<int>(operand(lane, 3) & 31) & ~segment);
    int from = (self & segment) | (distance & ~segment);
    if (first_.variant == Variant::up) from = self - distance;
    if (first_.variant == Variant::down) from = self + distance;
    if (first_.variant == Variant::butterfly) from = self ^ distance;
    const bool is_valid = first_.variant == Variant::up ? from >= bound : from <= bound;
    const auto source = static_cast<unsigned>(is_valid ? from : self);
    give(lane, lanes_ >> source & 1 ? values_[source] : undefined, is_valid);
  }

  /// Only `__syncwarp` orders memory. The others are links in a chain, as flags are.
  void share_pasts() {
    const bool orders = first_.variant == Variant::wait;
    Knowledge all;
    for_each_lane(lanes_, [&](unsigned lane) {
      all.join_all(warp_.agents[lane]);
      all.add(warp_.agents[lane].entry_at(warp_.block.clock));
    });
    for_each_lane(lanes_, [&](unsigned lane) {
      if (orders) static_cast<Knowledge&>(warp_.agents[lane]) = all;
      warp_.agents[lane].chained = all.chained;
    });
    warp_.hardware.work += 256;
  }

  Warp& warp_;
  const std::array<const Instruction*, warp_size>& instructions_;
  const Lanes lanes_;
  const Instruction& first_;
  Row values_{};
};

}  // namespace

void finish_exchanges(Warp& warp) {
  std::array<const Instruction*, warp_size> instructions{};
  std::array<Lanes, warp_size> partners{};
  Lanes waiting = 0;
  for (const Group& group : warp.groups) {
    if (group.wait != Wait::other_lanes) continue;
    waiting |= group.lanes;
    const Instruction& instruction = warp.instruction_at(group.pc);
    const Row& masks = warp.row(instruction.sources[0]);
    for_each_lane(group.lanes, [&](unsigned lane) {
      instructions[lane] = &instruction;
      partners[lane] = static_cast<Lanes>(masks[lane]) & warp.living;
      if ((partners[lane] >> lane & 1) == 0) {
        warp.fail(Incident::Kind::trap, lane, group.pc,
                  "gives a warp-level instruction a mask without its own lane");
      }
    });
  }
  Lanes finished = 0;
  for (Lanes left = waiting; left != 0;) {
    const unsigned first = first_lane(left);
    Lanes alike = 0;
    for_each_lane(left, [&](unsigned lane) {
      if (partners[lane] == partners[first] &&
          instructions[lane]->variant == instructions[first]->variant) {
        alike |= 1U << lane;
      }
    });
    if (alike == partners[first]) {
      Meeting(warp, instructions, alike).run();
      finished |= alike;
    }
    left &= ~alike;
  }
  warp.hardware.work += 12;
  if (finished != 0) warp.release(Wait::other_lanes, finished);
}

}  // namespace lockstep::sim
