#pragma once

#include <cfenv>

#include "properties/observe/observer.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {

/// A library built with -ffast-math makes the whole process flush subnormals. The target keeps its
/// own floating-point modes, and for as long as this lives the oracle gets the standard ones.
class StandardArithmetic {
 public:
  StandardArithmetic() { enter(); }
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
  ~StandardArithmetic() { std::fesetenv(&targets_); }

  template <class Run>
  Completion run_target(Run run) {
    std::fesetenv(&targets_);
    Completion completion = run();
    enter();
    return completion;
  }

 private:
  void enter() {
    std::fegetenv(&targets_);
    std::fesetenv(FE_DFL_ENV);
  }

  std::fenv_t targets_{};
};

/// Returns the symptoms that the backend has reported. The caller puts the rank before each
/// message.
std::vector<Symptom> symptoms_in(const Completion& completion);

/// What all executions of one case share.
struct Observer::Surroundings {
  Communicator& world;
  StandardArithmetic& arithmetic;
  Observation& seen;
  bool capture;
};

/// One execution of one call. It lays out the buffers, runs the target, and checks what it did. The
/// members that return a bool return false if the case cannot go on.
class Observer::Execution {
 public:
  /// Takes the call and the repetition from the observer's present moment.
  Execution(Observer& observer, const Case& tried, const Surroundings& around);

  bool rehearse(const Rehearsal& rehearsal);
  bool run(Communicator& communicator);

  // On simulated GPUs, these three take the place of `run`.
  /// Queues the call, between the writing of its input and the copying of its buffers to the host.
  bool queue();
  /// Waits for this call and all before it.
  bool wait();
  void check_copies();

 private:
  Operation prepare();
  Bytes place(bool is_input, std::size_t bytes);
  void write_input();
  GraphStep graph_step() const;
  void overwrite(Bytes buffer);

  bool can_go_on(const Completion& completion);
  void note_answer(const Completion& completion);
  void record(const Completion& completion);
  void record_pattern_and_growth(const Completion& completion);
  void report(Symptom symptom);
  int root() const { return call_.root % member_.size; }
  /// Whether the target must leave the input as it is, wherever the output does not lie.
  bool keeps_input() const;
  std::vector<std::pair<std::size_t, ConstBytes>> parts_of_its_own(ConstBytes buffer) const;
  void check_input(Memory& memory);
  void check_unused_output(Memory& memory);
  void check_result(Memory& memory);
  std::uint64_t check_output(Memory& memory);
  void check_guard(const GuardedBuffer& buffer, std::string_view name);

  Observer& observer_;
  const Case& case_;
  Surroundings around_;
  Observation& seen_;
  Moment moment_;
  const Call& call_;
  Membership member_;
  OutputCheck check_;
  Memory& memory_;
  GuardedBuffer& guarded_input_;
  GuardedBuffer& guarded_output_;
  Bytes input_;
  Bytes output_;
  bool is_done_ = false;  ///< The target has taken the call on, and not declined or failed it.
};

}  // namespace lockstep
