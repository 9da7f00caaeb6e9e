// The worker for one rank of a target that runs on MPI. It is built once for each MPI library.

#include "collectives/backends/mpi/session.hpp"
#include "collectives/schedules/executor.hpp"
#include "collectives/support/shared_library.hpp"
#include "harness/worker/crash_handler.hpp"
#include "harness/worker/load_schedule.hpp"
#include "harness/worker/rank_server.hpp"

namespace lockstep {
namespace {

using Kind = Target::Kind;

mpi::Function load_function(const Assignment& assignment) {
  if (assignment.target.kind == Kind::library) return mpi::Function("MPI_Iallreduce");
  mpi::Function function(assignment.target.library, assignment.target.name, assignment.function);
  if (assignment.timed) function.guards_heap = false;
  return function;
}

/// MPI_IN_PLACE is an odd address, so the elements that follow it are at odd addresses too. That
/// tells them from those that follow a null pointer.
void explain_address(Crash& crash) {
  crash.heap_fault = mpi::explain_heap_fault(reinterpret_cast<const void*>(crash.address));
  const std::size_t offset = crash.address - mpi::in_place_address();
  if (offset == 0 || (offset % 2 == 0 && offset < mpi::bytes_in_place()))
    crash.past_in_place = offset;
}

Description description_of(const Assignment& assignment) {
  const std::string library = mpi::library_version();
  if (assignment.target.is_black_box()) {
    for (const std::string& path : preloaded_libraries()) mpi::require_same_mpi(path);
  }
  if (assignment.target.kind == Kind::library) {
    return {assignment.target.name.empty() ? mpi::library_capabilities()
                                           : load_function(assignment).capabilities,
            library};
  }
  if (assignment.target.kind == Kind::function) {
    mpi::require_same_mpi(assignment.target.library);
    return {load_function(assignment).capabilities, library};
  }
  const auto source = load_schedule(assignment.target);
  return {schedule_capabilities(source->algorithm(), true), library, source->extent()};
}

std::unique_ptr<Communicator> connect(const Assignment& assignment, mpi::Session& session) {
  switch (assignment.target.kind) {
    case Kind::library:
      return assignment.target.name.empty() ? session.library()
                                            : session.function(load_function(assignment));
    case Kind::function: return session.function(load_function(assignment));
    default:
      return std::make_unique<Executor>(load_schedule(assignment.target)->algorithm(),
                                        session.transport(), true);
  }
}

void work(const Assignment& assignment) {
  static Activity activity;
  if (assignment.role == Assignment::Role::describe) {
    RankServer& server = RankServer::start(assignment, 0, 1, activity);
    return server.run_reporting_errors([&] {
      // A launcher needs the settings, but here they would hide parameters from the check.
      for (const Setting& one : assignment.mca)
        ::unsetenv((mca_variable_prefix + one.first).c_str());
      for (const auto& [name, value] : assignment.mca) mpi::check_setting(name, value);
      server.send(description_of(assignment));
    });
  }
  // The server starts after MPI, so that its signal handlers replace the library's.
  RankServer* server = nullptr;
  const auto give_up = [&](const std::string& reason, const std::string& kind) {
    if (server != nullptr) server->report_stop(Stop::Kind::error, reason, kind);
    std::fprintf(stderr, "lockstep-worker: a rank %s\n", reason.c_str());
    std::_Exit(3);
  };
  mpi::Session session(activity, give_up, assignment.nodes,
                       mpi::has_progress_threads(assignment.target.library));
  explain_addresses_with(explain_address);
  if (assignment.launched || assignment.launches_nodes()) session.try_all_links();
  if (assignment.launches_nodes()) mpi::require_launched_nodes();
  server = &RankServer::start(assignment, session.rank(), session.world(), activity);
  server->run_reporting_errors([&] {
    const std::unique_ptr<Transport> link = assignment.timed ? session.transport() : nullptr;
    // It is made during the first request, so that the watchdog covers an initialiser.
    std::unique_ptr<Communicator> target;
    const auto connected = [&]() -> Communicator& {
      if (!target) target = connect(assignment, session);
      return *target;
    };
    server->serve(RankResources{.target = connected,
                                .link = [&] { return link.get(); },
                                .timing_aids = {mpi::time_bare_all_reduce, mpi::barrier}});
  });
}

}  // namespace
}  // namespace lockstep

int main() { return lockstep::worker_main(lockstep::work); }
