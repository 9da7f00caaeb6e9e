#pragma once

#include <functional>
#include <memory>
#include <string>

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
#include "collectives/core/function_options.hpp"
#include "collectives/core/heap_fault.hpp"
#include "collectives/core/nodes.hpp"
#include "collectives/core/transport.hpp"

// The interface between MPI and the rest of Lockstep. It needs no MPI header.
namespace lockstep::mpi {

/// Returns text such as "Open MPI v4.1.4". It may be called before MPI starts.
std::string library_version();

/// Throws UsageError for a setting that the library would ignore in silence.
void check_setting(const std::string& name, const std::string& value);

Capabilities library_capabilities();

/// Returns the seconds that a plain loop of MPI_Allreduce takes, by MPI's own barrier and clock. It
/// shares no code with the timing of targets, and so serves to check that timing.
double time_bare_all_reduce(const Operation& operation, std::size_t calls);
/// A barrier of all ranks, which no user's override sees.
void barrier();

/// A function with the signature of MPI_Allreduce or of MPI_Iallreduce, and what goes with it.
/// Loading it does not start MPI.
struct Function {
  /// Loads a user's function.
  Function(const std::string& path, const std::string& symbol, const FunctionOptions& options);
  /// Takes one of the library's own, whose messages and memory cannot be watched.
  explicit Function(const char* symbol);

  void* address = nullptr;
  void* initialiser = nullptr;
  void* finaliser = nullptr;
  void* own_wait = nullptr;            ///< The MPI_Wait of the user's library, if it defines one.
  const char* library_name = nullptr;  ///< It is null for a user's function.
  bool guards_heap = false;  ///< It is off in a benchmark, because it moves the function's memory.
  Capabilities capabilities = library_capabilities();
};

/// Whether a library completes requests on threads of its own, which then call MPI at any time.
bool has_progress_threads(const std::string& library_path);

/// Says what an access that faulted at this address has hit, if that is a block of the user's heap.
/// It is safe in a signal handler.
std::optional<HeapFault> explain_heap_fault(const void* address);
/// Returns the address that stands for MPI_IN_PLACE.
std::uintptr_t in_place_address();
/// Returns the size of the buffer if the latest call was in place, and 0 if it was not.
std::size_t bytes_in_place();

/// Throws UsageError if the library is linked with a different MPI from the one that is running.
void require_same_mpi(const std::string& library_path);

/// Whether a preloaded library defines this function in front of MPI's own.
bool is_overridden(const char* function);

/// Throws EnvironmentError unless MPI itself sees the ranks on the pretended nodes. All ranks must
/// call it.
void require_launched_nodes();

/// Is called with an error that would have aborted the job. `kind` means the same as
/// `Completion::error_kind`. It must not return.
using GiveUp = std::function<void(const std::string& reason, const std::string& kind)>;

/// Initialises and finalises MPI. A process has one session, which must outlive every object that
/// it returns.
class Session {
 public:
  /// With `many_threads`, MPI may be called from several threads at once.
  Session(Activity& activity, GiveUp give_up, const Nodes& pretended, bool many_threads);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  int rank() const { return rank_; }
  int world() const { return world_; }

  /// Sends a message between every two ranks; all ranks must call it. A broken network then fails
  /// the launch, and is not blamed on a target.
  void try_all_links() const;

  /// Each transport has an MPI communicator of its own.
  std::unique_ptr<Transport> transport();
  std::unique_ptr<Communicator> library();
  /// Calls the function's initialiser. Destroying the communicator calls its finaliser.
  std::unique_ptr<Communicator> function(const Function& function);

 private:
  int rank_ = 0;
  int world_ = 1;
};

}  // namespace lockstep::mpi
