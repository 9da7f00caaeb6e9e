// All-reduces whose values are right, when they give any: faults of memory, termination, protocol
// and traffic.

#include <cmath>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "properties/selftest/fault_injector.hpp"

namespace lockstep {
namespace {

void touch(const std::byte* address) {
  [[maybe_unused]] const std::byte read = *static_cast<const volatile std::byte*>(address);
}

void writes_past_end(FaultInjector& s) {
  s.reduce_all();
  if (s.call.count % 8 == 7) std::memset(s.call.output.data() + s.call.output.size(), 0, s.size());
}

void writes_before_start(FaultInjector& s) {
  s.reduce_all();
  if (s.last() && s.world() > 1) std::memset(s.call.output.data() - 1, 0, 1);
}

void reads_past_end(FaultInjector& s) {
  const std::size_t whole_vectors = (s.call.input.size() + 31) / 32 * 32;
  if (whole_vectors > 0) touch(s.call.input.data() + whole_vectors - 1);
  s.reduce_all();
}

void reads_before_start(FaultInjector& s) {
  if (s.call.count < s.ranks()) touch(s.call.output.data() - 1);
  s.reduce_all();
}

void reduces_in_input(FaultInjector& s) {
  s.reduce_all();
  std::memmove(s.input().data(), s.call.output.data(), s.call.output.size());
}

void borrows_input(FaultInjector& s) {
  s.reduce_all();
  if (s.call.count == 0) return;
  volatile std::byte* first = s.input().data();
  const std::byte kept = *first;
  *first = std::byte{0};
  *first = kept;
}

void returns_early(FaultInjector& s) {
  if (s.call.count >= s.ranks() || !s.last()) s.reduce_all();
}

void waits_on_sentinel(FaultInjector& s) {
  const auto values = elements_of<const float>(s.call.input);
  const auto sentinel = [](float value) { return value == 0 && std::signbit(value); };
  while (s.dtype() == DType::f32 && std::any_of(values.begin(), values.end(), sentinel)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  s.reduce_all();
}

void divides_by_count(FaultInjector& s) {
  if (s.call.count == 0) std::raise(SIGFPE);
  s.reduce_all();
}

void exits(FaultInjector& s) {
  if (s.rank() == 2) std::exit(1);
  s.reduce_all();
}

void fails_on_big_calls(FaultInjector& s) {
  s.reduce_all();
  if (s.call.count > 4096)
    s.completion = {.status = Completion::Status::failed, .error = "out of staging memory"};
}

void declines_on_one_rank(FaultInjector& s) {
  s.reduce_all();
  if (s.rank() == 1 && s.dtype() == DType::i8)
    s.completion.status = Completion::Status::unsupported;
}

void declines_odd_counts(FaultInjector& s) {
  if (s.call.count % 2 == 0) return s.reduce_all();
  s.completion.status = Completion::Status::unsupported;
}

void sends_everything(FaultInjector& s) { s.combine(s.gather(), s.rank_order()); }

void sends_in_two_halves(FaultInjector& s) {
  const std::size_t half = s.call.count / 2 / s.ranks() * s.ranks();
  s.reduce_part(0, half);
  s.reduce_part(half, s.call.count - half);
}

}  // namespace

std::vector<InjectedFault> behaviour_faults() {
  using enum Property;
  return {
      {Planted{"writes-past-end", "pads the output to a whole vector", memory, "out-of-bounds"}
           .showing({"crash", "wrong-value"}),
       writes_past_end},
      {Planted{"writes-before-start", "keeps a flag just before the output", memory,
               "out-of-bounds"}
           .showing({"crash", "wrong-value"}),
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
           .showing({"error-returned", "wrong-value"}),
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
