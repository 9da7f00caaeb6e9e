#pragma once

#include <optional>
#include "properties/symptoms/symptom.hpp"

namespace lockstep {

/// Describes a deliberate fault that the checks must catch, and what they must say about it.
struct Planted {
  enum class Kind { on_threads, in_trainer, in_mpi, in_schedule, in_kernel, in_cuda };

  std::string name;
  std::string summary;
  Property property;
  std::string cause{};   ///< The cause that the finding must name, or empty if none is required.
  std::string detail{};  ///< Text that the message of a symptom with that cause must contain.
  Severity severity = Severity::violation;
  /// Other causes that are also true of the fault. A finding that states a cause beyond these gives
  /// a false explanation.
  std::vector<std::string> other_causes{};
  bool is_race = false;  ///< The same case may pass on one run and fail on the next.
  Kind kind = Kind::on_threads;
  /// The traffic limit that a check needs to catch the fault, if any.
  std::string traffic_limit{};
  /// Text that the finding's message or one of its notes must contain, whatever its cause.
  std::string evidence{};
  bool needs_graphs = false;  ///< Only a check with --graphs can catch it.
  /// If this is set, the selftest saves time by sweeping only this world. The check adds its far
  /// ones.
  std::optional<int> only_world{};
  bool is_sanitized = false;  ///< It is in the library that is built with AddressSanitizer.

  Planted with_other_causes(const std::vector<std::string>& causes) && {
    other_causes.insert(other_causes.end(), causes.begin(), causes.end());
    return std::move(*this);
  }
  Planted in_graphs() && {
    needs_graphs = true;
    return std::move(*this);
  }
  Planted in_world(int world) && {
    only_world = world;
    return std::move(*this);
  }
  Planted saying(std::string text) && {
    evidence = std::move(text);
    return std::move(*this);
  }
  Planted as_race() && {
    is_race = true;
    return std::move(*this);
  }
};

/// Lists every planted fault. The target `planted:NAME` runs one of them.
const std::vector<Planted>& planted_faults();
const Planted& find_planted(std::string_view name);

/// Returns the name of the C function for a fault: "lost-tail" gives "lost_tail".
std::string symbol_of(std::string name);

}  // namespace lockstep
