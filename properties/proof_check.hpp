#pragma once

#include "collectives/backends/plugin/schedule_source.hpp"
#include "properties/check.hpp"

// Takes the prover over many worlds and counts, and turns its flaws into findings.
namespace lockstep {

struct ProofOrder {
  std::vector<Shape> shapes{};
  std::size_t operand_limit = most_operands;
  bool traced = false;
};

struct ProofAnswer {
  std::vector<Proof> proofs{};  ///< By shape. Only the first has its traffic.
  Trace trace{};
  std::optional<Stop> stop{};  ///< The algorithm crashed or hung, at the shape `moment.call`.
};

/// Calls `on_shape` with the index of each before it starts on it.
ProofAnswer carry_out(const ProofOrder& order, const Provable& source,
                      const std::function<void(std::size_t)>& on_shape = {});

/// Has an order carried out, wherever the schedule is loaded.
using Prover = std::function<ProofAnswer(const ProofOrder&)>;

struct ProofScope {
  std::vector<int> worlds{};          ///< Ascending.
  std::vector<std::size_t> counts{};  ///< Ascending; empty for each world's awkward ones.
  std::vector<Collective> collectives = every<Collective>();
};

/// Above this world, a broadcast is proved from the first two, the middle and the last rank.
constexpr int most_ranks_with_every_root = 64;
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
  std::string refusal{};            ///< Why a file is for nothing that was asked.
  std::string incomplete_reason{};  ///< Why the proof stopped early.
  double seconds = 0;
};
const Spellings& spellings(ProofReport::Status);

/// If this throws, `report` holds all that was found until then.
void prove_all(const ScheduleExtent& extent, const Prover& prover, const ProofScope& scope,
               ProofReport& report, const std::function<void(int world)>& progress = {});

Property property_of(Obligation obligation);
/// What went wrong with one of the order's shapes.
std::vector<Symptom> symptoms_of(const ProofAnswer& answer, std::size_t index = 0);
Shape shape_of(const Case& tried);

}  // namespace lockstep
