// A function with the signature of MPI_Allreduce or of MPI_Iallreduce, as a Communicator.

#include <cstring>

#include "collectives/backends/mpi/arguments.hpp"
#include "collectives/backends/mpi/completions.hpp"
#include "collectives/backends/mpi/errors.hpp"
#include "collectives/backends/mpi/guarded_heap.hpp"
#include "collectives/backends/mpi/holdings.hpp"
#include "collectives/backends/mpi/pretended_nodes.hpp"
#include "collectives/backends/mpi/users_code.hpp"
#include "collectives/support/shared_library.hpp"

namespace lockstep::mpi {
namespace {

/// This one type calls all forms of the function. The count is passed in a register, so the
/// function may take it as an int. A blocking function never looks at the last argument.
using AllReduce = int (*)(const void*, void*, std::size_t, MPI_Datatype, MPI_Op, MPI_Comm,
                          MPI_Request*);

/// A request that no MPI gives out. A function that overwrites it has shown itself to be
/// non-blocking.
MPI_Request unset_request() {
  std::array<unsigned char, sizeof(MPI_Request)> bytes{};
  bytes.fill(0xa5);
  return std::bit_cast<MPI_Request>(bytes);
}

/// Another allocator, such as AddressSanitizer's, would be handed guarded blocks by its own
/// `operator delete`.
bool can_guard_heap() {
  static const bool is_plain = ::dlsym(RTLD_NEXT, "malloc") == ::dlsym(RTLD_NEXT, "__libc_malloc");
  return is_plain;
}

/// The function in this process, with all that its communicators share.
class LoadedFunction {
 public:
  explicit LoadedFunction(Function loaded) : function(std::move(loaded)) {
    if (function.guards_heap) guarded_heap().start_guarding(false);
    call_hook(function.initialiser, "its initialiser");
    guarded_heap().stop_guarding();
  }
  LoadedFunction(const LoadedFunction&) = delete;
  LoadedFunction& operator=(const LoadedFunction&) = delete;
  ~LoadedFunction() { call_hook(function.finaliser, "its finaliser"); }

  Function function;
  bool is_nonblocking = false;

 private:
  /// The hook may ignore its argument. Its result is not read, because it may have none.
  static void call_hook(void* hook, const char* name) {
    if (hook == nullptr) return;
    const Activity::Inside inside(layer().activity(), name);
    const UserFunctionCall users_call;
    reinterpret_cast<void (*)(MPI_Comm)>(hook)(MPI_COMM_WORLD);
  }
};

class FunctionCommunicator final : public Communicator {
 public:
  FunctionCommunicator(Comm comm, std::shared_ptr<LoadedFunction> loaded)
      : Communicator(comm.rank(), comm.size()),
        loaded_(std::move(loaded)),
        function_(loaded_->function),
        comm_(std::move(comm)) {}

  const Capabilities& capabilities() const override { return function_.capabilities; }

  std::unique_ptr<Communicator> split(int colour, int key) override {
    const Activity::Inside inside(layer().activity(), "MPI_Comm_split");
    return std::make_unique<FunctionCommunicator>(comm_.split(colour, key), loaded_);
  }

 private:
  Completion execute(const Operation& operation) override {
    Arguments arguments(operation);
    const bool watches_calls = capabilities().strict_mode;
    const bool watches_memory =
        operation.conditions.watch_closely && function_.library_name == nullptr;
    const Holdings::Amounts before = watches_memory ? holdings().amounts() : Holdings::Amounts{};
    if (watches_memory && function_.guards_heap)
      guarded_heap().start_guarding(operation.conditions.strict);
    const bool is_guarded = guarded_heap().is_guarding();
    if (watches_calls)
      layer().begin(comm_.get(), operation.conditions, arguments.input(), arguments.output());
    left_request_unset_ = false;
    Completion completion = call_in({}, operation, arguments);
    if (watches_calls) layer().end(completion);
    guarded_heap().stop_guarding();

    arguments.finish(completion);
    if (watches_memory) report_memory(before, completion);
    if (left_request_unset_)
      completion.protocol_errors.push_back(
          {Cause::request_not_set, "returned MPI_SUCCESS without setting its request"});
    completion.behaviour |= {.asks_for_nodes = has_asked_for_nodes(),
                             .nonblocking = loaded_->is_nonblocking,
                             .heap_guarded = is_guarded};
    return completion;
  }

  Completion execute_in(const Loop& loop, const Operation& operation) override {
    return call_in(loop, operation, Arguments(operation));
  }

  static void report_memory(const Holdings::Amounts& before, Completion& completion) {
    holdings().report_growth(before, completion);
    if (const auto fault = guarded_heap().take_fault()) {
      completion.protocol_errors.push_back(
          {.cause = fault->cause, .message = fault->describe("wrote"), .notes = fault->history()});
    }
  }

  Completion call_in(const Loop& loop, const Operation& operation, const Arguments& arguments) {
    std::optional<UserFunctionCall> users_call;
    if (function_.library_name == nullptr) users_call.emplace();
    requests_.resize(operation.in_flight);
    Completion completion =
        run_in(loop, function_.library_name, [&] { return call_and_wait(operation, arguments); });
    if (!completion.declined() || !users_call || !users_call->returned_error) return completion;
    const int error = *users_call->returned_error;
    return {Completion::Status::failed, "passed on an error from MPI: " + error_text(error),
            error_class_text(error)};
  }

  /// Starts a call for each part of the elements, and then waits for them from the last to the
  /// first.
  int call_and_wait(const Operation& operation, const Arguments& arguments) {
    const auto all_reduce = reinterpret_cast<AllReduce>(function_.address);
    const auto wait = function_.own_wait != nullptr
                          ? reinterpret_cast<decltype(&MPI_Wait)>(function_.own_wait)
                          : MPI_Wait;
    const std::size_t parts = requests_.size();
    int code = MPI_SUCCESS;
    std::size_t started = 0;
    for (std::size_t first = 0; started < parts; ++started) {
      const std::size_t end =
          started + 1 == parts ? operation.count : operation.count * (started + 1) / parts;
      MPI_Request& request = requests_[started] = unset_request();
      code = all_reduce(arguments.send_buffer(first),
                        arguments.output().data() + first * arguments.extent(), end - first,
                        arguments.type(), arguments.op(), comm_.get(), &request);
      if (code != MPI_SUCCESS) break;
      loaded_->is_nonblocking |= request != unset_request();
      first = end;
    }
    while (loaded_->is_nonblocking && started > 0) {
      MPI_Request& request = requests_[--started];
      left_request_unset_ |= request == unset_request();
      const int waited =
          request == unset_request() ? MPI_SUCCESS : wait(&request, MPI_STATUS_IGNORE);
      if (code == MPI_SUCCESS) code = waited;
    }
    return code;
  }

  std::shared_ptr<LoadedFunction> loaded_;
  const Function& function_;
  Comm comm_;
  std::vector<MPI_Request> requests_;
  bool left_request_unset_ = false;
};

}  // namespace

Function::Function(const char* symbol) : address(::dlsym(RTLD_NEXT, symbol)), library_name(symbol) {
  capabilities.collectives = {Collective::all_reduce};
}

Function::Function(const std::string& path, const std::string& symbol,
                   const FunctionOptions& options) {
  const SharedLibrary library(path);
  address = library.function(symbol);
  if (!options.initialiser.empty()) initialiser = library.function(options.initialiser);
  if (!options.finaliser.empty()) finaliser = library.function(options.finaliser);
  // The user may name a function of the MPI library itself.
  if (const DynamicSymbols symbols(library.file()); !contains(symbols.defined, "PMPI_Init")) {
    add_users_code(address);
    guards_heap = can_guard_heap();
    if (contains(symbols.defined, "MPI_Wait")) own_wait = library.function("MPI_Wait");
  }
  capabilities.collectives = {Collective::all_reduce};
  // The layer is made for one thread at a time, and must see the end of every request.
  capabilities.strict_mode = !has_progress_threads(path) && own_wait == nullptr;
  capabilities.splits = !options.world_only;
  if (options.wide_count) capabilities.max_count = SIZE_MAX;
}

bool has_progress_threads(const std::string& library_path) {
  const std::vector<std::string> imported = DynamicSymbols(library_path).imported;
  const auto imports = [&](std::string_view part) {
    return std::ranges::any_of(
        imported, [&](const std::string& name) { return name.find(part) != std::string::npos; });
  };
  return imports("MPI_Grequest_start") &&
         (imports("pthread_create") || imports("thrd_create") || imports("_M_start_thread"));
}

std::optional<HeapFault> explain_heap_fault(const void* address) {
  return guarded_heap().explain(address);
}

std::unique_ptr<Communicator> Session::function(const Function& function) {
  return std::make_unique<FunctionCommunicator>(Comm(), std::make_shared<LoadedFunction>(function));
}

}  // namespace lockstep::mpi
