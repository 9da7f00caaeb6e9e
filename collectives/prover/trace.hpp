#pragma once

#include "collectives/prover/proof.hpp"

namespace lockstep {

class SymbolicMemory;

/// One small run of a schedule, round by round, in which rank r's input is 10^r everywhere. A
/// message arrives in the round after both its ends are ready.
struct Trace {
  /// The values of one rank's output, or in place of its whole buffer. "?" is an undefined value,
  /// and "*" marks a value that includes inputs from the wrong index.
  using Cells = std::vector<std::string>;

  struct Row {
    std::string phase{};         ///< Empty if the algorithm names none.
    std::vector<Cells> ranks{};  ///< Empty for a rank that did nothing in this round.
  };

  struct Message {
    int from = 0;
    int to = 0;
    std::size_t round = 0;  ///< The round in which it arrives, counted from 1.
    std::size_t count = 0;
    std::string what{};
    std::string source{};
  };

  std::vector<Row> rows{};  ///< The first row shows the start, and each later one a round.
  std::vector<Message> messages{};

  /// Records the buffers as they are before any step.
  void begin(SymbolicMemory& memory);
  /// Records a rank's buffer after one of its steps. Steps before the rank's first message count as
  /// part of round 1.
  void show(SymbolicMemory& memory, int rank, std::size_t round, std::string_view phase = "");
};

}  // namespace lockstep
