// The MPI library's own collectives, and a user's function, as Communicators.

#include <dlfcn.h>

#include <climits>
#include <cstring>

#include <fmt/core.h>

#include "collectives/mpi/layer.hpp"
#include "collectives/mpi/session.hpp"
#include "collectives/shared_library.hpp"

namespace lockstep::mpi {
namespace {

/// The count travels in a register, so this also calls a function that takes an int.
using AllReduce = int (*)(const void*, void*, std::size_t, MPI_Datatype, MPI_Op, MPI_Comm);

Completion completion_of(int code) {
  if (code == MPI_SUCCESS) return {};
  if (means_unsupported(code)) return {.status = Completion::Status::unsupported};
  return {.status = Completion::Status::failed, .error = "returned " + error_text(code)};
}

const void* input_of(const Operation& operation) {
  return operation.in_place ? MPI_IN_PLACE : operation.input.data();
}

/// The definition behind our own wrapper: the library's, or that of a preloaded tool.
template <class Pointer>
Pointer unwrapped(const char* name, Pointer fallback) {
  void* next = dlsym(RTLD_NEXT, name);
  return next != nullptr ? reinterpret_cast<Pointer>(next) : fallback;
}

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
  Completion execute(const Operation& operation) override {
    const auto count = static_cast<int>(operation.count);
    MPI_Datatype type = datatype_of(operation.type);
    MPI_Op op = op_of(operation.op);
    Activity& activity = layer().activity();
    switch (operation.collective) {
      case Collective::all_reduce: {
        static const auto call = unwrapped("MPI_Allreduce", &PMPI_Allreduce);
        const Activity::Inside inside(activity, "MPI_Allreduce");
        return completion_of(
            call(input_of(operation), operation.output.data(), count, type, op, comm_.get()));
      }
      case Collective::reduce_scatter: {
        static const auto call = unwrapped("MPI_Reduce_scatter_block", &PMPI_Reduce_scatter_block);
        const Activity::Inside inside(activity, "MPI_Reduce_scatter_block");
        // In place, MPI leaves the result at the start of the input, not in this rank's share.
        std::byte* result = operation.in_place ? const_cast<std::byte*>(operation.input.data())
                                               : operation.output.data();
        const int code = call(input_of(operation), result, count, type, op, comm_.get());
        if (count > 0 && result != operation.output.data()) {
          std::memmove(operation.output.data(), result, operation.output.size());
        }
        return completion_of(code);
      }
      case Collective::all_gather: {
        static const auto call = unwrapped("MPI_Allgather", &PMPI_Allgather);
        const Activity::Inside inside(activity, "MPI_Allgather");
        return completion_of(call(input_of(operation), count, type, operation.output.data(), count,
                                  type, comm_.get()));
      }
      case Collective::broadcast: {
        static const auto call = unwrapped("MPI_Bcast", &PMPI_Bcast);
        const Activity::Inside inside(activity, "MPI_Bcast");
        if (rank() == operation.root && !operation.in_place) {
          std::copy(operation.input.begin(), operation.input.end(), operation.output.begin());
        }
        return completion_of(
            call(operation.output.data(), count, type, operation.root, comm_.get()));
      }
    }
    return {.status = Completion::Status::unsupported};
  }

  Comm comm_;
  Capabilities capabilities_ = library_capabilities();
};

class FunctionCommunicator final : public Communicator {
 public:
  FunctionCommunicator(Comm comm, Function function)
      : Communicator(comm.rank(), comm.size()),
        comm_(std::move(comm)),
        function_(std::move(function)) {}

  const Capabilities& capabilities() const override { return function_.capabilities(); }

  std::unique_ptr<Communicator> split(int colour, int key) override {
    const Activity::Inside inside(layer().activity(), "MPI_Comm_split");
    return std::make_unique<FunctionCommunicator>(comm_.split(colour, key), function_);
  }

 private:
  Completion execute(const Operation& operation) override {
    layer().begin(comm_.get(), operation.conditions);
    const int code = reinterpret_cast<AllReduce>(function_.address())(
        input_of(operation), operation.output.data(), operation.count, datatype_of(operation.type),
        op_of(operation.op), comm_.get());
    Completion completion = completion_of(code);
    layer().end(completion);
    return completion;
  }

  Comm comm_;
  Function function_;
};

/// Two MPI libraries in one process crash in ways that would look like the function's fault.
void require_same_mpi(const SharedLibrary& library, const std::string& path) {
  constexpr const char* probe = "PMPI_Get_library_version";
  void* theirs = library.find(probe);
  Dl_info where{};
  if (theirs == nullptr || theirs == dlsym(RTLD_DEFAULT, probe) || dladdr(theirs, &where) == 0) {
    return;
  }
  throw UsageError(fmt::format(
      "'{}' is linked with {}, but this check runs on {}. Choose the MPI with --mpi, or rebuild "
      "the library with the matching mpicc",
      path, where.dli_fname, library_version()));
}

}  // namespace

Capabilities library_capabilities() {
  return {.types = named_types(),
          .ops = {Op::sum, Op::prod, Op::min, Op::max},
          .most_count = INT_MAX,
          .splits = true};
}

Function::Function(const std::string& path, const std::string& symbol, bool wide_count)
    : capabilities_(library_capabilities()) {
  const SharedLibrary library(path);
  require_same_mpi(library, path);
  address_ = library.function(symbol);
  capabilities_.collectives = {Collective::all_reduce};
  capabilities_.strict_mode = true;
  if (wide_count) capabilities_.most_count = SIZE_MAX;
}

std::unique_ptr<Communicator> Session::library() {
  return std::make_unique<LibraryCommunicator>(Comm());
}

std::unique_ptr<Communicator> Session::function(const Function& function) {
  return std::make_unique<FunctionCommunicator>(Comm(), function);
}

}  // namespace lockstep::mpi
