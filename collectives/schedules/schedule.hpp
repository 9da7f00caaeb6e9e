#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "collectives/types/element.hpp"

// A schedule is the record of an algorithm's calls to a Builder. The prover and the executor read
// the same record, so what is proved is what runs.
namespace lockstep {

inline bool operator==(const Shape& a, const Shape& b) {
  return a.collective == b.collective && a.world == b.world && a.count == b.count &&
         a.root == b.root && a.in_place == b.in_place;
}

inline bool operator==(const Range& a, const Range& b) {
  return a.buffer == b.buffer && a.offset == b.offset && a.count == b.count;
}

/// Returns text such as "output[4..7]", in which both ends are included.
std::string describe(const Range& range);
/// Returns text such as "ring.cpp:17".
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

/// One rank's steps. Their operands share one vector, because a large world has millions of them.
struct Schedule {
  std::vector<Step> steps{};
  std::vector<Transfer> operands{};  ///< An operand's peer has a meaning only in an exchange.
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

/// The limit on the operands of all ranks' schedules together. It also stops an algorithm that
/// loops for ever.
constexpr std::size_t max_operands = std::size_t{1} << 25;

/// This is more than any machine holds, yet small enough that sums of offsets cannot overflow.
constexpr std::size_t max_scratch_count = std::size_t{1} << 60;

class TooManySteps : public std::length_error {
 public:
  TooManySteps() : std::length_error("the schedule has more steps than the limit") {}
};

/// Runs the algorithm for one rank and records its steps. Throws TooManySteps if they have more
/// than `operand_limit` operands.
Schedule record(const std::function<void(Builder&)>& algorithm, const Shape& shape, int rank,
                std::size_t operand_limit = max_operands);

/// Repeats the steps of a schedule as calls to a Builder.
void replay(const Schedule& schedule, Builder& builder);

}  // namespace lockstep
