#pragma once

#include "properties/cases/case.hpp"

// Orders to time something, and their answers.
namespace lockstep {

/// What follows each batch: as many bare calls of MPI_Allreduce, or adds of two local buffers.
enum class Reference { none, bare_loop, local_add };

/// Times a case's one call, and then runs it once more to be judged.
struct TimedCall {
  Case tried{};
  std::size_t warmup_calls = 1;  ///< They also bring the ranks together.
  std::size_t calls = 1;         ///< In a batch.
  std::size_t batches = 1;
  /// Calls that are timed one by one, after the batches; 0 to time those of the batches.
  std::size_t clocked_calls = 0;
  Reference reference = Reference::none;
};

/// Every rank moves so many bytes at once: to the next rank on MPI or NCCL, or else within its
/// memory.
struct LinkProbe {
  std::size_t bytes = 0;
  std::size_t calls = 1;
};

/// One rank's, in seconds.
struct Timing {
  std::vector<double> batches{};
  std::vector<double> calls{};
  std::vector<double> reference_batches{};
};

}  // namespace lockstep
