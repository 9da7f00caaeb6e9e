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
  std::vector<std::string> errors{};  ///< As `Symptom::error_kind`.
  std::vector<Collective> collectives{};
  std::vector<std::string> types{};  ///< "u64" for all its names, or one such as "MPI_OFFSET".
  std::vector<Op> ops{};
  NumberSet ranks{};
  NumberSet counts{};
  /// By type: counts among those, at which the fault is known to be absent.
  std::map<std::string, NumberSet> passes_at{};
  std::optional<bool> in_place{};
  std::vector<Condition> needs{};
  std::optional<std::uint64_t> most_wrong_elements{};
  std::string note{};

  static KnownEntry read(const JsonField& field);
  Json to_json() const;

  bool allows(const NamedType& type) const;
  /// Whether this one failure of the finding is the known fault.
  bool accepts(const Finding& finding, const Occurrence& seen) const;
};

/// How an entry spells the type.
std::string entry_name(const NamedType& type);

}  // namespace lockstep
