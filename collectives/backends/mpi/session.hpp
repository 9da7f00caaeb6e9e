#pragma once

#include <functional>
#include <memory>
#include <string>

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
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

/// A user's function with MPI_Allreduce's signature. Loading it does not start MPI.
class Function {
 public:
  /// `wide_count` says that its count is a size_t, so that it may be given more than INT_MAX.
  Function(const std::string& path, const std::string& symbol, bool wide_count);

  void* address() const { return address_; }
  const Capabilities& capabilities() const { return capabilities_; }

 private:
  void* address_;
  Capabilities capabilities_;
};

/// Throws UsageError if the library is linked with a different MPI from the one that is running.
void require_same_mpi(const std::string& library_path);

/// Whether a preloaded library defines this function in front of MPI's own.
bool is_overridden(const char* function);

/// Is called with an error that would have aborted the job. `kind` means the same as
/// `Completion::error_kind`. It must not return.
using GiveUp = std::function<void(const std::string& reason, const std::string& kind)>;

/// Initialises and finalises MPI. A process has one session, which must outlive every object that
/// it returns.
class Session {
 public:
  Session(Activity& activity, GiveUp give_up);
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
  std::unique_ptr<Communicator> function(const Function& function);

 private:
  int rank_ = 0;
  int world_ = 1;
};

}  // namespace lockstep::mpi
