#pragma once

#include <string>
#include <vector>

#include "collectives/core/call_limits.hpp"
#include "collectives/types/lossy.hpp"

namespace lockstep {

/// The most ranks that a run may have.
constexpr int max_world = 512;

/// An element type, with the name by which a library is asked for it. MPI has several names for one
/// type, and may treat them differently.
struct NamedType {
  DType dtype = DType::f32;
  std::string name{};  ///< Such as "MPI_UNSIGNED_LONG"; empty for the library's usual name.

  auto operator<=>(const NamedType&) const = default;
};

/// Returns text such as "u64" or "u64 (MPI_UNSIGNED_LONG)".
std::string describe(const NamedType& type);

/// How far a target's arithmetic may stray, beyond the rounding that any order of operations gives.
/// The oracle, the diagnosis and the training judge all take their bounds from it.
struct AllowedError {
  /// It scales each input of an average before the sum, as NCCL does, so even exact inputs round.
  bool prescales_average = false;
  /// It promises that integer overflow wraps round, and that subnormals are not flushed to zero.
  /// Without that promise, either is only a warning.
  bool exact_arithmetic = false;
};

/// What a target supports and what it promises. There is no promise that all ranks get the same
/// bits, because every target must keep that one.
struct Capabilities {
  std::vector<Collective> collectives = every<Collective>();
  std::vector<NamedType> types = all_types();
  std::vector<Op> ops = arithmetic_ops();
  int min_ranks = 1;
  int max_ranks = max_world;
  std::size_t max_count = SIZE_MAX;
  /// If this is not empty, the target runs only in these worlds. They are in ascending order.
  std::vector<int> worlds{};
  CallLimits limits{};
  /// The collectives whose row says `exchanges` work in place too.
  bool exchanges_in_place = false;
  bool splits = false;       ///< It can make other communicators from its ranks.
  bool strict_mode = false;  ///< It honours `Conditions::strict`.
  bool on_gpu = false;       ///< Its buffers are in device memory.
  bool registers = false;    ///< Its timing loops honour `CallStyle::registration`.
  /// Any call may have buffers from `Communicator::allocate_registered`.
  bool shares_buffers = false;
  bool simulated = false;  ///< Its GPUs are simulated.
  /// Its all-reduce has MPI's interface, and so can be given MPI's other operators and types.
  bool mpi_interface = false;
  bool reorders = true;  ///< Those other communicators may have their ranks in another order.
  /// Its all-reduce and broadcast take a single buffer, so a check makes them only in place.
  bool single_buffer = false;
  bool strided_views = false;  ///< That buffer may be offered as a strided view.
  /// It is a trainer's communication hook. It gets only gradients, perhaps in several buckets at
  /// once, and gives their mean.
  bool gradient_hook = false;
  /// A call takes about a millisecond, so a check with no limit runs only a sample of the sweep.
  bool slow = false;

  bool repeatable = false;  ///< It promises that the same inputs give the same bits every time.
  AllowedError allowed_error{};
  /// If this names a built-in algorithm, the target promises to send exactly what that one claims.
  std::string algorithm{};
  std::optional<Lossy> lossy{};  ///< How it compresses what it sends, if it says that it does.

  static std::vector<NamedType> all_types();
  bool has_world(int world) const;
  /// Whether it has the type, and the operator too if the collective reduces.
  bool takes(Collective collective, const NamedType& type, Op op) const;
  bool works_in_place(Collective collective) const {
    return exchanges_in_place || !exchanges(collective);
  }
  /// Lists what `worlds` and `limits` keep a run from trying, in phrases such as "counts below 8".
  std::vector<std::string> left_out() const;
  /// Returns the first limit that the call exceeds, such as "it has no bf16", or an empty string if
  /// there is none.
  std::string exceeded_limit(Collective collective, const NamedType& type, Op op, int world,
                             std::size_t count) const;
};

}  // namespace lockstep
