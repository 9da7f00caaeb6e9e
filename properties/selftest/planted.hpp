#pragma once

#include "properties/symptoms/symptom.hpp"

namespace lockstep {

/// A fault that the checks must catch, and how.
struct Planted {
  enum class Kind { on_threads, in_trainer, in_mpi, in_schedule, in_kernel };

  std::string name;
  std::string summary;
  Property property;
  std::string cause{};   ///< That its diagnosis must name; empty if it need name none.
  std::string detail{};  ///< Words that a message with that cause must hold.
  Severity severity = Severity::violation;
  /// The other causes that are true of it. A finding that states any more is a false explanation.
  std::vector<std::string> also{};
  bool is_race = false;  ///< Its case may pass on one run and fail on the next.
  Kind kind = Kind::on_threads;
  std::string traffic_limit{};  ///< Needed to catch it.

  Planted showing(std::vector<std::string> other_causes) && {
    also = std::move(other_causes);
    return std::move(*this);
  }
  Planted racing() && {
    is_race = true;
    return std::move(*this);
  }
};

/// The target `planted:NAME` runs one.
const std::vector<Planted>& planted_faults();
const Planted& find_planted(std::string_view name);

/// Right all-reduces in mpi_sound.c, each in a style that a careless checker would blame.
const std::vector<std::string>& sound_mpi_functions();

/// "lost-tail" is the C function lost_tail.
std::string symbol_of(std::string name);

}  // namespace lockstep
