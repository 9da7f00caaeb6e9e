#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "collectives/types/element.hpp"

// What an algorithm's calls to a Builder come to. The prover and the executor read the same thing.
namespace lockstep {

inline bool operator==(const Shape& a, const Shape& b) {
  return a.collective == b.collective && a.world == b.world && a.count == b.count &&
         a.root == b.root && a.in_place == b.in_place;
}

inline bool operator==(const Range& a, const Range& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.count == b.count;
}

/// "output[4..7]", with both ends included.
std::string describe(const Range& range);
/// "ring.cpp:17"
std::string describe(const SourceLine& source);

/// A step reads some ranges and writes others. An exchange's reads are its sends.
struct Step {
  enum class Kind { exchange, reduce, copy };

  Kind kind = Kind::copy;
  std::uint32_t first_operand = 0;
  std::uint32_t reads = 0;
  std::uint32_t writes = 0;
  SourceLine source{};
};

/// One rank's steps. Their operands lie in one pool, since a large world has millions.
struct Schedule {
  std::vector<Step> steps{};
  std::vector<Transfer> operands{};  ///< The peer counts only in an exchange.
  std::size_t scratch_count = 0;
  /// The index of each named phase's first step.
  std::vector<std::pair<std::size_t, std::string>> phases{};

  std::span<const Transfer> reads(const Step& step) const {
    return {operands.data() + step.first_operand, step.reads};
  }
  std::span<const Transfer> writes(const Step& step) const {
    return {operands.data() + step.first_operand + step.reads, step.writes};
  }
};

/// For all ranks of one collective together. It also ends an algorithm that loops for ever.
constexpr std::size_t most_operands = std::size_t{1} << 25;

/// More than any machine holds, and few enough that sums of offsets cannot wrap.
constexpr std::size_t most_scratch_count = std::size_t{1} << 60;

class TooManySteps : public std::length_error {
 public:
  TooManySteps() : std::length_error("the schedule has more steps than the limit") {}
};

/// Throws TooManySteps beyond `operand_limit`.
Schedule record(const std::function<void(Builder&)>& algorithm, const Shape& shape, int rank,
                std::size_t operand_limit = most_operands);

/// Gives a Builder the steps of a schedule.
void replay(const Schedule& schedule, Builder& builder);

}  // namespace lockstep
