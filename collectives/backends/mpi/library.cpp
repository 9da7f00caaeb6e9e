// The MPI library's own collectives, as a Communicator.

#include <climits>
#include <cstring>

#include "collectives/backends/mpi/arguments.hpp"
#include "collectives/backends/mpi/completions.hpp"
#include "collectives/backends/mpi/pretended_nodes.hpp"
#include "collectives/backends/mpi/session.hpp"
#include "collectives/backends/mpi/users_code.hpp"

namespace lockstep::mpi {
namespace {

class LibraryCommunicator final : public Communicator {
 public:
  explicit LibraryCommunicator(Comm comm)
      : Communicator(comm.rank(), comm.size()), comm_(std::move(comm)) {}

  const Capabilities& capabilities() const override { return capabilities_; }

  std::unique_ptr<Communicator> split(int colour, int key) override {
    const Activity::Inside inside(layer().activity(), "MPI_Comm_split");
    return std::make_unique<LibraryCommunicator>(comm_.split(colour, key));
  }

 private:
  Completion execute(const Operation& operation) override { return execute_in({}, operation); }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    Arguments arguments(operation);
    Completion completion = call_library(loop, operation, arguments);
    arguments.finish(completion);
    completion.behaviour.asks_for_nodes = has_asked_for_nodes();  // A preloaded override may ask.
    return completion;
  }

  Completion call_library(const Loop& loop, const Operation& operation,
                          const Arguments& arguments) {
    const auto count = static_cast<int>(operation.count);
    MPI_Datatype type = arguments.type();
    MPI_Op op = arguments.op();
    MPI_Comm comm = comm_.get();
    const void* input = arguments.send_buffer();
    std::byte* output = arguments.output().data();
    const int root = operation.root;
    // In a reduce or a gather, only the root may pass MPI_IN_PLACE.
    const void* rooted_input = rank() == root ? input : operation.input.data();
    switch (operation.collective) {
      case Collective::all_reduce: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Allreduce);
        return run_in(loop, "MPI_Allreduce",
                      [&] { return call(input, output, count, type, op, comm); });
      }
      case Collective::reduce_scatter: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Reduce_scatter_block);
        // In place, MPI leaves the result at the start of the input, not in this rank's share.
        std::byte* result =
            operation.in_place ? const_cast<std::byte*>(operation.input.data()) : output;
        Completion completion = run_in(loop, "MPI_Reduce_scatter_block",
                                       [&] { return call(input, result, count, type, op, comm); });
        if (count > 0 && result != output) std::memmove(output, result, operation.output.size());
        return completion;
      }
      case Collective::all_gather: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Allgather);
        return run_in(loop, "MPI_Allgather",
                      [&] { return call(input, count, type, output, count, type, comm); });
      }
      case Collective::broadcast: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Bcast);
        const bool copies = rank() == root && !operation.in_place;
        return run_in(loop, "MPI_Bcast", [&] {
          if (copies) std::copy(operation.input.begin(), operation.input.end(), output);
          return call(output, count, type, root, comm);
        });
      }
      case Collective::all_to_all: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Alltoall);
        return run_in(loop, "MPI_Alltoall",
                      [&] { return call(input, count, type, output, count, type, comm); });
      }
      case Collective::reduce: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Reduce);
        return run_in(loop, "MPI_Reduce",
                      [&] { return call(rooted_input, output, count, type, op, root, comm); });
      }
      case Collective::gather: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Gather);
        return run_in(loop, "MPI_Gather", [&] {
          return call(rooted_input, count, type, output, count, type, root, comm);
        });
      }
      case Collective::scatter: {
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Scatter);
        void* result = operation.in_place && rank() == root ? MPI_IN_PLACE : output;
        return run_in(loop, "MPI_Scatter", [&] {
          return call(operation.input.data(), count, type, result, count, type, root, comm);
        });
      }
      case Collective::send_recv: {
        const int next = wrapped(rank() + 1, world());
        const int previous = wrapped(rank() - 1, world());
        if (operation.in_place) {
          const auto call = LOCKSTEP_UNWRAPPED(MPI_Sendrecv_replace);
          return run_in(loop, "MPI_Sendrecv_replace", [&] {
            return call(output, count, type, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
          });
        }
        const auto call = LOCKSTEP_UNWRAPPED(MPI_Sendrecv);
        return run_in(loop, "MPI_Sendrecv", [&] {
          return call(input, count, type, next, 0, output, count, type, previous, 0, comm,
                      MPI_STATUS_IGNORE);
        });
      }
    }
    return {.status = Completion::Status::unsupported};
  }

  Comm comm_;
  Capabilities capabilities_ = library_capabilities();
};

}  // namespace

Capabilities library_capabilities() {
  return {.types = named_types(),
          .ops = {Op::sum, Op::prod, Op::min, Op::max},
          .max_count = INT_MAX,
          .exchanges_in_place = true,
          .splits = true,
          .mpi_interface = true};
}

void barrier() {
  const Activity::Inside inside(layer().activity(), "the barrier between timed calls");
  PMPI_Barrier(MPI_COMM_WORLD);
}

double time_bare_all_reduce(const Operation& operation, std::size_t calls) {
  const Arguments arguments(operation);
  barrier();
  const double start = PMPI_Wtime();
  for (std::size_t i = 0; i < calls; ++i) {
    PMPI_Allreduce(arguments.send_buffer(), operation.output.data(),
                   static_cast<int>(operation.count), arguments.type(), arguments.op(),
                   MPI_COMM_WORLD);
  }
  return PMPI_Wtime() - start;
}

std::unique_ptr<Communicator> Session::library() {
  return std::make_unique<LibraryCommunicator>(Comm());
}

}  // namespace lockstep::mpi
