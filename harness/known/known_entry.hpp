#pragma once

#include "collectives/support/json_field.hpp"
#include "harness/known/number_set.hpp"
#include "harness/results/results_file.hpp"

namespace lockstep {

/// One entry of a known-findings file. A field that is empty allows anything.
struct KnownEntry {
  std::string target{};
  std::vector<Property> properties{};
  std::optional<Severity> severity{};
  std::vector<std::string> causes{};
  std::vector<std::string> errors{};  ///< Values of `Symptom::error_kind`.
  std::vector<Collective> collectives{};
  /// "u64" covers that type under all its MPI names, and "MPI_OFFSET" covers only that name.
  std::vector<std::string> types{};
  std::vector<Op> ops{};
  NumberSet ranks{};
  NumberSet counts{};
  /// For each type, the exceptions to `counts`: those at which the fault is known to be absent.
  std::map<std::string, NumberSet> passes_at{};
  std::optional<bool> in_place{};
  std::vector<Condition> needs{};  ///< The conditions that a call must meet for the fault to show.
  std::optional<std::uint64_t> max_wrong_elements{};
  std::string note{};

  static KnownEntry read(const JsonField& field);
  Json to_json() const;

  bool allows(const NamedType& type) const;
  /// Whether this one failure of the finding is the known fault.
  bool accepts(const Finding& finding, const Occurrence& seen) const;
};

/// Returns the type's name as a known-findings file spells it.
std::string entry_name(const NamedType& type);

}  // namespace lockstep
