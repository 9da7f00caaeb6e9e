#pragma once

#include "properties/symptom.hpp"

namespace lockstep {

/// A fault that the checks must catch, and how.
struct Planted {
  enum class Kind { on_threads, in_trainer, in_mpi, in_schedule, in_kernel };

  std::string name;
  std::string summary;
  Property property;
  std::string cause{};  ///< That its diagnosis must name; empty if any will do.
  Severity severity = Severity::violation;
  Kind kind = Kind::on_threads;
  std::string traffic_limit{};  ///< Needed to catch it.
};

/// The target `planted:NAME` runs one.
const std::vector<Planted>& planted_faults();
const Planted& find_planted(std::string_view name);

/// Right all-reduces in mpi_sound.c, each in a style that a careless checker would blame.
const std::vector<std::string>& sound_mpi_functions();

/// "lost-tail" is the C function lost_tail.
std::string symbol_of(std::string name);

}  // namespace lockstep
