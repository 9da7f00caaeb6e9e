#pragma once

#include "properties/scripts/verdict.hpp"

// Pairs the collectives of the ranks as a backend does: by their order within each group.
namespace lockstep::script {

struct Pairing {
  /// The first calls that were paired although they differ.
  std::optional<Mistake> mismatch{};
  bool mismatch_blocks = false;  ///< They differ so much that neither can end.
  std::optional<Mistake> warning{};
  std::size_t matched = 0;

  /// A call that some members of its group have not made.
  struct Wait {
    const CollectiveCall* call = nullptr;
    std::vector<int> absent{};
  };
  std::vector<Wait> waits{};  ///< The first such call of each rank, if it has one.
};

/// The result points into `ranks`.
Pairing pair_calls(const Ranks& ranks);

/// What it means if the ranks make no more progress from here.
enum class Standstill {
  nobody_waits,  ///< They may only be slow.
  may_end,       ///< Some wait for a rank that is still running.
  for_ever,      ///< Some wait for a call that can never come.
  cut_off        ///< All that still run wait for ranks that were stopped after enough steps.
};

Standstill classify_standstill(const Ranks& ranks, const Pairing& pairing);

Check judge_collectives(const Pairing& pairing);
/// `stalled_seconds` is set if the run was ended for making no progress in that time.
Check judge_termination(const Ranks& ranks, const Pairing& pairing,
                        std::optional<double> stalled_seconds);
/// Returns a few lines for each rank, which say where it stands.
std::vector<std::string> describe_stacks(const Ranks& ranks, const Pairing& pairing);

}  // namespace lockstep::script
