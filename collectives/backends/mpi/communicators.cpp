// The MPI library's own collectives, and a user's function, as Communicators.

#include <dlfcn.h>

#include <climits>
#include <cstring>

#include "collectives/backends/mpi/errors.hpp"
#include "collectives/backends/mpi/layer.hpp"
#include "collectives/backends/mpi/session.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep::mpi {
namespace {

/// The count is passed in a register, so this type can also call a function that takes an int.
using AllReduce = int (*)(const void*, void*, std::size_t, MPI_Datatype, MPI_Op, MPI_Comm);

Completion completion_of(int code) {
  if (code == MPI_SUCCESS) return {};
  if (means_unsupported(code)) return {.status = Completion::Status::unsupported};
  return {Completion::Status::failed, "returned " + error_text(code), error_class_text(code)};
}

/// Runs `call` in the loop until it fails. `name` is shown if the rank hangs, and may be null.
template <class Call>
Completion run_in(const Loop& loop, const char* name, Call call) {
  const Activity::Inside inside(layer().activity(), name);
  int code = MPI_SUCCESS;
  loop.run([&] { return (code = call()) == MPI_SUCCESS; });
  return completion_of(code);
}

const void* input_of(const Operation& operation) {
  return operation.in_place ? MPI_IN_PLACE : operation.input.data();
}

/// Finds the definition that our own wrapper hides: the library's, or that of a preloaded tool.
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
  Completion execute(const Operation& operation) override { return execute_in({}, operation); }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    const auto count = static_cast<int>(operation.count);
    MPI_Datatype type = datatype_of(operation.type);
    MPI_Op op = op_of(operation.op);
    MPI_Comm comm = comm_.get();
    const void* input = input_of(operation);
    std::byte* output = operation.output.data();
    switch (operation.collective) {
      case Collective::all_reduce: {
        static const auto call = unwrapped("MPI_Allreduce", &PMPI_Allreduce);
        return run_in(loop, "MPI_Allreduce",
                      [&] { return call(input, output, count, type, op, comm); });
      }
      case Collective::reduce_scatter: {
        static const auto call = unwrapped("MPI_Reduce_scatter_block", &PMPI_Reduce_scatter_block);
        // In place, MPI leaves the result at the start of the input, not in this rank's share.
        std::byte* result =
            operation.in_place ? const_cast<std::byte*>(operation.input.data()) : output;
        Completion completion = run_in(loop, "MPI_Reduce_scatter_block",
                                       [&] { return call(input, result, count, type, op, comm); });
        if (count > 0 && result != output) std::memmove(output, result, operation.output.size());
        return completion;
      }
      case Collective::all_gather: {
        static const auto call = unwrapped("MPI_Allgather", &PMPI_Allgather);
        return run_in(loop, "MPI_Allgather",
                      [&] { return call(input, count, type, output, count, type, comm); });
      }
      case Collective::broadcast: {
        static const auto call = unwrapped("MPI_Bcast", &PMPI_Bcast);
        const bool copies = rank() == operation.root && !operation.in_place;
        return run_in(loop, "MPI_Bcast", [&] {
          if (copies) std::copy(operation.input.begin(), operation.input.end(), output);
          return call(output, count, type, operation.root, comm);
        });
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
    layer().begin(comm_.get(), operation);
    Completion completion = execute_in({}, operation);
    layer().end(completion);
    return completion;
  }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    const auto call = reinterpret_cast<AllReduce>(function_.address());
    MPI_Datatype type = datatype_of(operation.type);
    MPI_Op op = op_of(operation.op);
    UserFunctionCall user_function_call;
    Completion completion = run_in(loop, nullptr, [&] {
      return call(input_of(operation), operation.output.data(), operation.count, type, op,
                  comm_.get());
    });
    const std::optional<int> error = user_function_call.returned_error;
    if (!completion.declined() || !error) return completion;
    return {Completion::Status::failed, "passed on an error from MPI: " + error_text(*error),
            error_class_text(*error)};
  }

  Comm comm_;
  Function function_;
};

}  // namespace

Capabilities library_capabilities() {
  return {.types = named_types(),
          .ops = {Op::sum, Op::prod, Op::min, Op::max},
          .max_count = INT_MAX,
          .splits = true};
}

Function::Function(const std::string& path, const std::string& symbol, bool wide_count)
    : capabilities_(library_capabilities()) {
  address_ = SharedLibrary(path).function(symbol);
  capabilities_.collectives = {Collective::all_reduce};
  capabilities_.strict_mode = true;
  if (wide_count) capabilities_.max_count = SIZE_MAX;
}

double time_bare_all_reduce(const Operation& operation, std::size_t calls) {
  MPI_Datatype type = datatype_of(operation.type);
  MPI_Op op = op_of(operation.op);
  PMPI_Barrier(MPI_COMM_WORLD);
  const double start = PMPI_Wtime();
  for (std::size_t i = 0; i < calls; ++i) {
    PMPI_Allreduce(input_of(operation), operation.output.data(), static_cast<int>(operation.count),
                   type, op, MPI_COMM_WORLD);
  }
  return PMPI_Wtime() - start;
}

std::unique_ptr<Communicator> Session::library() {
  return std::make_unique<LibraryCommunicator>(Comm());
}

std::unique_ptr<Communicator> Session::function(const Function& function) {
  return std::make_unique<FunctionCommunicator>(Comm(), function);
}

}  // namespace lockstep::mpi
