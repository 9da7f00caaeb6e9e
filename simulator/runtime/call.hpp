#pragma once

#include "simulator/runtime/state.hpp"

namespace lockstep::sim {

/// One call into the runtime. It holds the process's lock.
class Call {
 public:
  explicit Call(const char* function) : name(function), lock_(process.mutex) {}

  /// Joins the ranks' machine, or with no membership, starts a machine for this process.
  void connect(std::optional<Membership> membership);

  void tell(Order order) const { process.link->tell(std::move(order)); }

  /// These throw the Setback, if there is one. Other threads may change anything while a request
  /// blocks.
  template <class Asked>
  typename Asked::Result ask(Asked question) {
    return result_of<Asked>(process.link->await(process.link->ask(Question(std::move(question)))));
  }
  template <class Asked>
  typename Asked::Result block(Asked request) {
    return result_of<Asked>(await_unlocked(process.link->ask(Blocking(std::move(request)))));
  }

  /// Throws the Refusal of something, such as "cudaMalloc3D", that the simulator lacks.
  [[noreturn]] static void refuse(const std::string& what, const std::string& mend = "");

  HostId host() const { return process.membership.rank; }
  Device& device(int gpu) const;
  Device& device() const { return device(thread.gpu); }

  const char* const name;
  Process& process = this_process();
  Thread& thread = this_thread();

 private:
  template <class Asked>
  static typename Asked::Result result_of(Answer answer) {
    if (auto* setback = std::get_if<Setback>(&answer.result)) throw std::move(*setback);
    return std::get<typename Asked::Result>(std::move(answer.result));
  }
  Answer await_unlocked(std::uint64_t number);

  std::unique_lock<std::mutex> lock_;
};

using Body = std::function<void(Call&)>;

/// Runs the body of a function of CUDA's API, and turns what it throws into the function's result.
cudaError_t on_machine(const Body& body, const char* name = __builtin_FUNCTION());
/// The same, for a function that needs no machine, and so works after the machine has failed.
cudaError_t on_host(const Body& body, const char* name = __builtin_FUNCTION());

/// Tells the program of a setback, and returns CUDA's nearest error. The lock must not be held.
cudaError_t announce(const Setback& setback);

}  // namespace lockstep::sim
