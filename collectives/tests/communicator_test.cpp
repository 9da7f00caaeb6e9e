#include <gmock/gmock.h>

#include "collectives/backends/threads/thread_team.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;

Operation sum_of(std::vector<int>& values, const Communicator& communicator) {
  return in_place_operation(Collective::all_reduce, DType::i32,
                            std::as_writable_bytes(std::span(values)), communicator.rank(),
                            communicator.world());
}

TEST(Communicator, RunsStartedOperationsInOrder) {
  run_on_threads(ring_algorithm(), 3, [](Communicator& communicator) {
    std::vector<int> values{communicator.rank(), 1};
    const auto first = communicator.start(sum_of(values, communicator));
    const auto second = communicator.start(sum_of(values, communicator));
    EXPECT_EQ(second->finish().status, Completion::Status::done);
    EXPECT_EQ(values, (std::vector{9, 9}));
  });
}

TEST(Communicator, RefusesBuffersOfTheWrongSize) {
  run_on_threads(ring_algorithm(), 1, [](Communicator& communicator) {
    std::vector<int> values(2);
    Operation operation = sum_of(values, communicator);
    operation.count = 3;
    EXPECT_THROW(communicator.run(operation), std::invalid_argument);
  });
}

/// Runs the schedule as an out-of-place all-reduce on one rank, and returns its error.
std::string error_of(void (*all_reduce)(Builder&)) {
  Algorithm algorithm = ring_algorithm();
  algorithm.all_reduce = all_reduce;
  std::string error;
  run_on_threads(algorithm, 1, [&](Communicator& communicator) {
    std::vector<std::byte> input(16);
    std::vector<std::byte> output(16);
    error = communicator.run({.count = 4, .input = input, .output = output}).error;
  });
  return error;
}

TEST(Executor, NamesTheLineOfABadStep) {
  const int line = __LINE__ + 1;
  const auto too_long = [](Builder& b) { b.copy(b.output().part(1, 4), b.input()); };
  EXPECT_EQ(error_of(too_long), "communicator_test.cpp:" + std::to_string(line) +
                                    ": elements 1 to 5 lie outside a buffer of 4");
  EXPECT_THAT(error_of([](Builder& b) { b.send(1, b.input()); }), HasSubstr("peer 1"));
  EXPECT_THAT(error_of([](Builder& b) { b.copy(b.input(), b.output()); }),
              HasSubstr("caller's input"));
  EXPECT_THAT(error_of([](Builder& b) {
                b.exchange({{0, b.input()}}, {{0, b.output().part(0, 3)}});
              }),
              HasSubstr("sent 16 bytes"));
}

}  // namespace
}  // namespace lockstep
