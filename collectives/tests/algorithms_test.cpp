#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "collectives/backends/threads/thread_team.hpp"

namespace lockstep {
namespace {

using testing::Each;
using testing::ElementsAre;
using Numbers = std::vector<std::uint64_t>;

struct Result {
  std::vector<Numbers> outputs;
  std::vector<Traffic> sent;
};

std::uint64_t input_of(std::size_t rank, std::size_t index) { return (index + 1) << (4 * rank); }

Result run(const Algorithm& algorithm, const Shape& shape) {
  const auto world = static_cast<std::size_t>(shape.world);
  Result result{std::vector<Numbers>(world), std::vector<Traffic>(world)};
  run_on_threads(algorithm, shape.world, [&](Communicator& communicator) {
    const auto rank = static_cast<std::size_t>(communicator.rank());
    Numbers input(input_count(shape.collective, shape.count, shape.world));
    Numbers output(output_count(shape.collective, shape.count, shape.world), 99);
    Numbers both(std::max(input.size(), output.size()), 99);
    Operation operation{shape.collective,
                        {DType::u64},
                        Op::sum,
                        shape.count,
                        0,
                        false,
                        std::as_bytes(std::span(input)),
                        std::as_writable_bytes(std::span(output))};
    if (shape.in_place) {
      operation =
          in_place_operation(shape.collective, DType::u64, std::as_writable_bytes(std::span(both)),
                             communicator.rank(), shape.world);
    }
    operation.root = shape.root;
    auto* values = reinterpret_cast<std::uint64_t*>(const_cast<std::byte*>(operation.input.data()));
    for (std::size_t i = 0; i < input.size(); ++i) values[i] = input_of(rank, i);
    result.sent[rank] = communicator.run(operation).sent.value();
    const auto out = elements_of<std::uint64_t>(operation.output);
    result.outputs[rank].assign(out.begin(), out.end());
  });
  return result;
}

std::uint64_t expected_element(const Shape& shape, std::size_t rank, std::size_t i) {
  const auto world = static_cast<std::size_t>(shape.world);
  const auto root = static_cast<std::size_t>(shape.root);
  const std::size_t own_share = rank * shape.count;
  const auto sum_at = [&](std::size_t index) {
    std::uint64_t sum = 0;
    for (std::size_t from = 0; from < world; ++from) sum += input_of(from, index);
    return sum;
  };
  switch (shape.collective) {
    case Collective::all_reduce:
    case Collective::reduce: return sum_at(i);
    case Collective::reduce_scatter: return sum_at(own_share + i);
    case Collective::all_gather:
    case Collective::gather: return input_of(i / shape.count, i % shape.count);
    case Collective::broadcast: return input_of(root, i);
    case Collective::all_to_all: return input_of(i / shape.count, own_share + i % shape.count);
    case Collective::scatter: return input_of(root, own_share + i);
    case Collective::send_recv: break;
  }
  return input_of((rank + world - 1) % world, i);
}

Numbers expected_output(const Shape& shape, std::size_t rank) {
  Numbers output(output_count(shape.collective, shape.count, shape.world));
  for (std::size_t i = 0; i < output.size(); ++i) output[i] = expected_element(shape, rank, i);
  return output;
}

Numbers elements_sent(const char* algorithm, int world, std::size_t count) {
  Numbers elements;
  for (const Traffic& sent :
       run(find_algorithm(algorithm), {.world = world, .count = count}).sent) {
    elements.push_back(total(sent).bytes / sizeof(std::uint64_t));
  }
  return elements;
}

RC_GTEST_PROP(Algorithms, GiveTheRightValuesAndSendWhatTheyClaim, ()) {
  Shape shape{.collective = *rc::gen::elementOf(every<Collective>()),
              .world = *rc::gen::resize(100, rc::gen::inRange(1, 14)),
              .count = *rc::gen::inRange<std::size_t>(0, 40),
              .in_place = *rc::gen::arbitrary<bool>()};
  shape.root = *rc::gen::inRange(0, shape.world);
  for (const Algorithm& algorithm : built_in_algorithms()) {
    const Result result = run(algorithm, shape);
    for (std::size_t rank = 0; rank < result.outputs.size(); ++rank) {
      const Claim claim = algorithm.claim(shape, static_cast<int>(rank));
      if (has_output(shape.collective, static_cast<int>(rank), shape.root))
        RC_ASSERT(result.outputs[rank] == expected_output(shape, rank));
      RC_ASSERT(total(result.sent[rank]).bytes == claim.elements * sizeof(std::uint64_t));
      RC_ASSERT(total(result.sent[rank]).messages == claim.messages);
    }
  }
}

TEST(Executor, AMulsumDoublesTheOddRanks) {
  std::vector<int> sums{1, 10, 100, 1000};
  run_on_threads(find_algorithm("tree"), 4, [&](Communicator& communicator) {
    const std::span own(&sums[static_cast<std::size_t>(communicator.rank())], 1);
    Operation operation = in_place_operation(Collective::all_reduce, DType::i32,
                                             std::as_writable_bytes(own), communicator.rank(), 4);
    operation.op = Op::mulsum;
    communicator.run(operation);
  });
  EXPECT_THAT(sums, Each(2121));
}

TEST(Ring, SendsTheTextbooksElements) {
  EXPECT_THAT(elements_sent("ring", 2, 1200), Each(1200));
  EXPECT_THAT(elements_sent("ring", 3, 1200), Each(1600));
  EXPECT_THAT(elements_sent("ring", 4, 1200), Each(1800));
  EXPECT_THAT(elements_sent("ring", 6, 1200), Each(2000));
  EXPECT_THAT(elements_sent("ring", 8, 1200), Each(2100));
  EXPECT_THAT(elements_sent("ring", 5, 1003), ElementsAre(1604, 1605, 1606, 1605, 1604));
}

TEST(Ring, SendsOnlyToTheNextRank) {
  const Traffic sent = run(find_algorithm("ring"), {.world = 4, .count = 4}).sent[3];
  EXPECT_THAT(sent, ElementsAre(Flow{48, 6}, Flow{}, Flow{}, Flow{}));
}

TEST(Root, SendsAndReceivesEveryBuffer) {
  EXPECT_THAT(elements_sent("root", 4, 1200), ElementsAre(3600, 1200, 1200, 1200));
}

}  // namespace
}  // namespace lockstep
