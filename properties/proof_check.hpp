#pragma once

#include "collectives/backends/plugin/schedule_source.hpp"
#include "properties/check_report.hpp"

// Runs the prover over many worlds and counts, and turns its flaws into findings.
namespace lockstep {

/// The shapes that a worker is asked to prove.
struct ProofOrder {
  std::vector<Shape> shapes{};
  std::size_t operand_limit = max_operands;
  bool traced = false;
};

struct ProofAnswer {
  std::vector<Proof> proofs{};  ///< One for each shape. Only the first keeps its traffic.
  Trace trace{};
  std::optional<Stop> stop{};  ///< The algorithm crashed or hung, at the shape `moment.call`.
};

/// Proves the shapes in order, and calls `on_shape` with the index of each before it starts on it.
ProofAnswer carry_out(const ProofOrder& order, const Provable& source,
                      const std::function<void(std::size_t)>& on_shape = {});

/// Carries out an order in whichever process has loaded the schedule.
using Prover = std::function<ProofAnswer(const ProofOrder&)>;

struct ProofScope {
  std::vector<int> worlds{};          ///< Ascending.
  std::vector<std::size_t> counts{};  ///< Ascending. If empty, `awkward_counts` chooses them.
  std::vector<Collective> collectives = every<Collective>();
  /// Each count is rounded up to these limits. A proof has no type and no addresses, so only
  /// `count_multiple` and `min_count` apply.
  CallLimits limits{};
};

/// In a larger world, only the first two ranks, the middle one and the last are tried as the root.
/// Every root up to 64 ranks, in all four rooted collectives, would take most of a proof's time.
constexpr int max_world_with_every_root(Collective collective) {
  return collective == Collective::broadcast ? 64 : 16;
}
/// Returns the counts at which schedules tend to go wrong in this world.
std::vector<std::size_t> awkward_counts(int world);

/// Exactly what was proved. A case is one world and count.
struct ProofReport {
  enum class Status { not_applicable, proved, not_reached, failed };

  struct Traffic {
    Shape shape{};
    std::uint64_t steps = 0;
    std::vector<Claim> sent{};
  };

  bool in_chunks = false;  ///< Its counts are a file's chunks, which may have any length.
  std::size_t cases = 0;
  std::map<int, std::vector<std::size_t>> counts{};  ///< By world.
  std::set<Collective> collectives{};
  std::set<bool> placements{};  ///< True for in place.
  std::map<Obligation, Status> obligations{};
  std::map<Property, Tally> properties{};
  std::map<std::string, std::size_t> skips{};  ///< By reason.
  std::vector<Traffic> traffic{};              ///< One sample for each world.
  std::vector<Finding> findings{};
  std::string refusal{};            ///< Why a schedule file fits nothing that was asked for.
  std::string incomplete_reason{};  ///< Why the proof stopped early.
  double seconds = 0;
};
const Spellings& spellings(ProofReport::Status);

/// If this throws, `report` holds all that was found until then.
void prove_all(const ScheduleExtent& extent, const Prover& prover, const ProofScope& scope,
               ProofReport& report, const std::function<void(int world)>& progress = {});

Property property_of(Obligation obligation);
/// Returns what went wrong with one of the order's shapes.
std::vector<Symptom> symptoms_of(const ProofAnswer& answer, std::size_t index = 0);
Shape shape_of(const Case& tried);

}  // namespace lockstep
