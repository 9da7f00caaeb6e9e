#pragma once

#include <functional>
#include <memory>
#include <string>

#include "collectives/core/activity.hpp"
#include "collectives/core/communicator.hpp"
#include "collectives/core/transport.hpp"

// All that the rest of Lockstep sees of MPI. It needs no MPI header.
namespace lockstep::mpi {

/// Such as "Open MPI v4.1.4". Works before MPI starts.
std::string library_version();

/// Throws UsageError for a setting that the library would ignore in silence.
void check_setting(const std::string& name, const std::string& value);

Capabilities library_capabilities();

/// Seconds for a plain loop of MPI_Allreduce, by MPI's own barrier and clock. It shares nothing
/// with the way that targets are timed, and so can check it.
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

/// Throws UsageError if, left to itself, the library would load another MPI than the one that runs.
void require_same_mpi(const std::string& library_path);

/// Gets an error that would have aborted the job, and its kind as `Completion::error_kind` has it.
/// It does not return.
using GiveUp = std::function<void(const std::string& reason, const std::string& kind)>;

/// MPI, from its start to its end. One per process, outliving all that it hands out.
class Session {
 public:
  Session(Activity& activity, GiveUp give_up);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  int rank() const { return rank_; }
  int world() const { return world_; }

  /// Collective. A network that is broken then fails the launch, and is not blamed on a target.
  void try_all_links() const;

  /// Each has a communicator of its own.
  std::unique_ptr<Transport> transport();
  std::unique_ptr<Communicator> library();
  std::unique_ptr<Communicator> function(const Function& function);

 private:
  int rank_ = 0;
  int world_ = 1;
};

}  // namespace lockstep::mpi
