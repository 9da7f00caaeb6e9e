#include "simulator/runtime/call.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <tuple>

#include <fmt/core.h>

#include "simulator/machine/machine.hpp"
#include "simulator/runtime/connect.hpp"
#include "simulator/server/presence.hpp"

namespace lockstep::sim {
namespace {

/// Keeps the host's own memory out of the device addresses, so that a touch of them faults.
void reserve_device_addresses() {
  // If the process may not reserve so much, Linux is still most unlikely to map anything there.
  std::ignore = ::mmap(reinterpret_cast<void*>(Machine::first_device_address),
                       Machine::last_device_address - Machine::first_device_address, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

std::uint64_t seed_in_environment() {
  const char* text = std::getenv("LOCKSTEP_SIM_SEED");
  std::uint64_t seed = 0;
  if (text == nullptr) return seed;
  const char* end = text + std::strlen(text);
  if (const auto read = std::from_chars(text, end, seed); read.ec != std::errc{} || read.ptr != end)
    throw Refusal(fmt::format("LOCKSTEP_SIM_SEED must be a whole number, not '{}'", text));
  return seed;
}

/// The server must not outlive the static objects that the machine uses.
void stop_own_server() {
  Process& process = this_process();
  // A forked child has no such thread.
  if (::getpid() != process.connected_as) return;
  {
    const std::scoped_lock lock(process.mutex);
    process.sticky_error = cudaErrorCudartUnloading;
  }
  process.link->hang_up();
  process.own_server.join();
}

cudaError_t error_for(const Incident& incident) {
  switch (incident.kind) {
    case Incident::Kind::stray_access: return cudaErrorIllegalAddress;
    case Incident::Kind::misaligned_access: return cudaErrorMisalignedAddress;
    case Incident::Kind::deadlock: return cudaErrorLaunchTimeout;
    case Incident::Kind::refusal: return cudaErrorNotSupported;
    default: return cudaErrorLaunchFailure;
  }
}

}  // namespace

Process& this_process() {
  // It is never destroyed, because other libraries call the runtime from their destructors.
  static auto* const process = new Process;
  return *process;
}

Thread& this_thread() {
  thread_local Thread thread;
  return thread;
}

void Call::connect(std::optional<Membership> membership) {
  const Conditions conditions{.seed = membership ? 0 : seed_in_environment()};
  reserve_device_addresses();
  process.pinned_pages.emplace();
  process.connected_as = ::getpid();
  const int earlier_threads = count_threads(::getpid());
  File socket;
  if (membership) {
    socket = connect_to_shared_server(*membership);
    process.membership = *membership;
    process.gpus = membership->world;
  } else {
    socket = connect_to_own_server(process.gpus, process.own_server);
    std::atexit(stop_own_server);
  }
  process.link = new Link(std::move(socket), process.membership.on_progress);
  const int bystanders = membership ? earlier_threads - 1 + Link::threads : 1 + Link::threads;
  process.link->tell(Hello{host(), ::getpid(), process.pinned_pages->file(), bystanders});
  // The lock is kept, so that no other thread's work comes before the seed.
  if (!membership)
    process.link->await(process.link->ask(Meet{Meet::Purpose::restart, "", conditions}));
}

Answer Call::await_unlocked(std::uint64_t number) {
  lock_.unlock();
  Answer answer = process.link->await(number);
  lock_.lock();
  return answer;
}

void Call::refuse(const std::string& what, const std::string& mend) {
  throw Refusal(fmt::format("{} is not modelled; {}", what,
                            mend.empty() ? "do without it, or check on real GPUs" : mend));
}

Device& Call::device(int gpu) const {
  require(gpu >= 0 && gpu < process.gpus, cudaErrorInvalidDevice);
  return process.devices[static_cast<std::size_t>(gpu)];
}

cudaError_t announce(const Setback& setback) {
  Process& process = this_process();
  const cudaError_t error = error_for(setback.incident);
  std::unique_lock lock(process.mutex);
  if (setback.is_final) {
    if (process.sticky_error != cudaSuccess) return process.sticky_error;
    process.sticky_error = error;
  }
  if (process.membership.on_failure) {
    lock.unlock();
    process.membership.on_failure(setback.incident, setback.report);
  } else if (process.printed_messages.insert(setback.incident.message).second) {
    print_incident(setback.incident);
  }
  return error;
}

cudaError_t on_host(const Body& body, const char* name) {
  cudaError_t error = cudaSuccess;
  try {
    Call call(name);
    body(call);
  } catch (const CudaError& thrown) {
    error = thrown.code;
  } catch (const Setback& setback) {
    error = announce(setback);
  } catch (const std::bad_alloc&) {
    error = cudaErrorMemoryAllocation;
  } catch (const std::exception& refusal) {
    error = announce({{Incident::Kind::refusal, this_thread().gpu, refusal.what()}});
  }
  if (error != cudaSuccess && error != cudaErrorNotReady) {
    this_thread().last_error = error;
    this_thread().failed_call = {name, error};
  }
  return error;
}

cudaError_t on_machine(const Body& body, const char* name) {
  return on_host(
      [&](Call& call) {
        require(!Link::is_in_host_function(), cudaErrorNotPermitted);
        require(call.process.sticky_error == cudaSuccess, call.process.sticky_error);
        if (call.process.link == nullptr) call.connect({});
        body(call);
      },
      name);
}

}  // namespace lockstep::sim
