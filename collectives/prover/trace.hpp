#pragma once

#include "collectives/prover/proof.hpp"

namespace lockstep {

class SymbolicMemory;

/// One small run of a schedule, round by round, in which rank r's input is 10^r everywhere. A
/// message arrives in the round after both its ends are ready.
struct Trace {
  /// One rank's output, or in place its whole buffer. "?" is undefined, and "*" marks a value with
  /// parts from another element's place.
  using Cells = std::vector<std::string>;

  struct Row {
    std::string phase{};         ///< Empty if the algorithm names none.
    std::vector<Cells> ranks{};  ///< Empty for a rank that did nothing in this round.
  };

  struct Message {
    int from = 0;
    int to = 0;
    std::size_t round = 0;  ///< In which it arrives, from 1.
    std::size_t count = 0;
    std::string what{};
    std::string source{};
  };

  std::vector<Row> rows{};  ///< The start, and then one for each round.
  std::vector<Message> messages{};

  /// Shows the start.
  void begin(SymbolicMemory& memory);
  /// After each step. Steps before a rank's first message show in round 1.
  void show(SymbolicMemory& memory, int rank, std::size_t round, std::string_view phase = "");
};

}  // namespace lockstep
