#pragma once

#include <cmath>

#include "collectives/backends/threads/thread_team.hpp"
#include "trainers/parallel/replica.hpp"

namespace lockstep {

inline const std::string reference_data = LOCKSTEP_SOURCE_DIR "/trainers/tests/data/";

/// Step reports, indexed by rank and then by step.
using Reports = std::vector<std::vector<StepReport>>;

inline Reports train_on_ring(const Job& job, const Settings& settings, int world,
                             const TrainingState& start) {
  Reports reports(static_cast<std::size_t>(world));
  run_on_threads(ring_algorithm(), world, [&](Communicator& communicator) {
    const auto device = make_host_device();
    Replica replica(job, settings, communicator, *device);
    replica.load(start);
    auto& mine = reports[static_cast<std::size_t>(communicator.rank())];
    while (!replica.finished()) mine.push_back(replica.step(Detail::moments));
  });
  return reports;
}

inline Reports train_on_ring(const Job& job, const Settings& settings, int world) {
  return train_on_ring(job, settings, world, initial_state(job));
}

/// Assembles one vector from the pieces that all ranks reported at `step`.
inline std::vector<double> whole(const Reports& reports, std::size_t step,
                                 Pieces StepReport::*pieces) {
  std::vector<double> values;
  for (const auto& rank : reports) {
    for (const Piece& piece : rank.at(step).*pieces) {
      if (piece.values.empty()) continue;
      values.resize(std::max(values.size(), piece.offset + piece.values.size()));
      std::copy(piece.values.begin(), piece.values.end(), &values[piece.offset]);
    }
  }
  return values;
}

inline double largest_difference(const std::vector<double>& a, const std::vector<double>& b) {
  double largest = a.size() == b.size() ? 0 : HUGE_VAL;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    largest = std::isnan(a[i] - b[i]) ? HUGE_VAL : std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

}  // namespace lockstep
