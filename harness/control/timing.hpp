#pragma once

#include <set>

#include "collectives/core/call_style.hpp"
#include "properties/cases/case.hpp"

// The supervisor's requests to time something, and the ranks' answers.
namespace lockstep {

/// What is timed alongside each batch for comparison: the same number of bare MPI_Allreduce calls,
/// or of additions of two local buffers.
enum class Reference { none, bare_loop, local_add };

/// Asks the ranks to time the single call of a case, and then to run it once more so that it can be
/// judged.
struct TimedCall {
  Case tried{};
  std::size_t warmup_calls = 1;  ///< The warm-up calls also synchronise the ranks.
  std::size_t calls = 1;         ///< The number of calls in each batch.
  std::size_t batches = 1;
  /// The number of calls to time one by one after the batches. If it is 0, the calls within the
  /// batches are timed one by one instead.
  std::size_t clocked_calls = 0;
  Reference reference = Reference::none;
  CallStyle style{};  ///< The three numbers of calls are multiples of its group.
};

/// Asks all ranks to move `bytes` at the same time. On MPI or NCCL each sends them to the next
/// rank, and otherwise each copies them within its memory.
struct LinkProbe {
  std::size_t bytes = 0;
  std::size_t calls = 1;
};

/// The times that one rank has measured, in seconds.
struct Timing {
  std::vector<double> batches{};
  std::vector<double> calls{};
  std::vector<double> reference_batches{};
  /// The numbers of the batches during which the rank had to give its core to another thread.
  std::set<std::size_t> preempted{};
};

}  // namespace lockstep
