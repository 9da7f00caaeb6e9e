// Faulty all-reduces that compute correct values, if they return any. Their faults are in memory
// use, termination, protocol and traffic.

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

/// Reads one byte, in a way that the compiler cannot optimise away.
void touch(const std::byte* address) {
  [[maybe_unused]] const std::byte read = *static_cast<const volatile std::byte*>(address);
}

void writes_past_end(FaultInjector& self) {
  self.reduce_all();
  if (self.call.count % 8 == 7)
    std::memset(self.call.output.data() + self.call.output.size(), 0, self.element_size());
}

void writes_before_start(FaultInjector& self) {
  self.reduce_all();
  if (self.is_last_rank() && self.world() > 1) std::memset(self.call.output.data() - 1, 0, 1);
}

void reads_past_end(FaultInjector& self) {
  const std::size_t whole_vectors = (self.call.input.size() + 31) / 32 * 32;
  if (whole_vectors > 0) touch(self.call.input.data() + whole_vectors - 1);
  self.reduce_all();
}

void reads_before_start(FaultInjector& self) {
  if (self.call.count < self.ranks()) touch(self.call.output.data() - 1);
  self.reduce_all();
}

void reduces_in_input(FaultInjector& self) {
  self.reduce_all();
  std::memmove(self.input().data(), self.call.output.data(), self.call.output.size());
}

void borrows_input(FaultInjector& self) {
  self.reduce_all();
  if (self.call.count == 0) return;
  volatile std::byte* first = self.input().data();
  const std::byte kept = *first;
  *first = std::byte{0};
  *first = kept;
}

void returns_early(FaultInjector& self) {
  if (self.call.count >= self.ranks() || !self.is_last_rank()) self.reduce_all();
}

void waits_on_sentinel(FaultInjector& self) {
  const auto values = elements_of<const float>(self.call.input);
  const auto sentinel = [](float value) { return value == 0 && std::signbit(value); };
  while (self.dtype() == DType::f32 && std::any_of(values.begin(), values.end(), sentinel)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  self.reduce_all();
}

void divides_by_count(FaultInjector& self) {
  if (self.call.count == 0) std::raise(SIGFPE);
  self.reduce_all();
}

void exits(FaultInjector& self) {
  if (self.rank() == 2) std::exit(1);
  self.reduce_all();
}

void fails_on_big_calls(FaultInjector& self) {
  self.reduce_all();
  if (self.call.count > 4096)
    self.completion = {.status = Completion::Status::failed, .error = "out of staging memory"};
}

void declines_on_one_rank(FaultInjector& self) {
  self.reduce_all();
  if (self.rank() == 1 && self.dtype() == DType::i8)
    self.completion.status = Completion::Status::unsupported;
}

void declines_odd_counts(FaultInjector& self) {
  if (self.call.count % 2 == 0) return self.reduce_all();
  self.completion.status = Completion::Status::unsupported;
}

void sends_everything(FaultInjector& self) { self.combine(self.gather(), self.rank_order()); }

void sends_in_two_halves(FaultInjector& self) {
  const std::size_t half = self.call.count / 2 / self.ranks() * self.ranks();
  self.reduce_part(0, half);
  self.reduce_part(half, self.call.count - half);
}

}  // namespace

std::vector<InjectedFault> behaviour_faults() {
  using enum Property;
  return {
      {Planted{"writes-past-end", "pads the output to a whole vector", memory, "out-of-bounds"}
           .with_other_causes({"crash", "wrong-value"}),
       writes_past_end},
      {Planted{"writes-before-start", "keeps a flag just before the output", memory,
               "out-of-bounds"}
           .with_other_causes({"crash", "wrong-value"}),
       writes_before_start},
      {{"reads-past-end", "loads whole vectors from the input", memory, "out-of-bounds"},
       reads_past_end},
      {{"reads-before-start", "reads the last element of an empty chunk", memory, "out-of-bounds"},
       reads_before_start},
      {{"reduces-in-input", "uses the input as working memory", memory, "input-changed"},
       reduces_in_input},
      {{"borrows-input", "changes the input and puts it back", memory, "input-changed"},
       borrows_input},
      {Planted{"returns-early", "a rank with an empty chunk leaves the others waiting", termination,
               "hang"}
           .with_other_causes({"error-returned", "wrong-value"}),
       returns_early},
      {{"waits-on-sentinel", "takes -0 for data that has not arrived", termination, "hang"},
       waits_on_sentinel},
      {{"divides-by-count", "divides by a count of zero", termination, "crash"}, divides_by_count},
      {{"exits", "rank 2 ends the process", termination, "exit"}, exits},
      {{"fails-on-big-calls", "returns an error above 4,096 elements", protocol, "error-returned"},
       fails_on_big_calls},
      {{"declines-on-one-rank", "one rank alone says that i8 is unsupported", protocol,
        "error-returned"},
       declines_on_one_rank},
      {{"declines-odd-counts", "calls a type unsupported at odd counts alone", protocol,
        "declined-but-supported"},
       declines_odd_counts},
      {{"sends-everything", "claims a ring's traffic, but gathers all inputs", traffic,
        "not-as-claimed"},
       sends_everything},
      {{"sends-in-two-halves", "sends a ring's bytes in twice the messages", traffic,
        "not-as-claimed"},
       sends_in_two_halves}};
}

}  // namespace lockstep
