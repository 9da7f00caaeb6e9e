#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <cstring>
#include <numeric>

#include "collectives/prover/prover.hpp"
#include "collectives/prover/symbolic_memory.hpp"
#include "collectives/support/random.hpp"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Plug-ins are built against these layouts.
static_assert(sizeof(Shape) == 24 && sizeof(Range) == 24 && sizeof(Transfer) == 32);
static_assert(sizeof(Transfers) == 16 && sizeof(SourceLine) == 16 && sizeof(Claim) == 16);
static_assert(offsetof(Definition, all_to_all) == 64 && offsetof(Definition, claim) == 40);

Flaw flaw_of(const Algorithm::Emit& all_reduce, const Shape& shape) {
  return prove({.all_reduce = all_reduce}, shape).flaws.at(0);
}

RC_GTEST_PROP(Prover, ProvesTheBuiltInsWithTheirTrafficAndSteps, ()) {
  const auto between = [](auto least, auto end) {
    return *rc::gen::resize(100, rc::gen::inRange(least, end));
  };
  Shape shape{.collective = *rc::gen::elementOf(every<Collective>()),
              .world = between(1, 90),
              .count = between(std::size_t{0}, std::size_t{1} << between(1, 41)),
              .in_place = *rc::gen::arbitrary<bool>()};
  shape.root = between(0, shape.world);
  std::vector<Algorithm> algorithms = built_in_algorithms();
  algorithms.push_back(hierarchical_algorithm(between(1, 20)));
  for (const Algorithm& algorithm : algorithms) {
    const Proof proof = prove(algorithm, shape);
    RC_ASSERT(proof.flaws.empty());
    RC_ASSERT(proof.holds(Obligation::provenance) && proof.holds(Obligation::traffic));
  }
}

TEST(Prover, OnlyTheRootOfAReduceMayWriteItsOutput) {
  const Algorithm everywhere{.reduce = ring_algorithm().all_reduce};
  for (const bool in_place : {false, true}) {
    const Flaw flaw = prove(everywhere, {Collective::reduce, 3, 6, 0, in_place}).flaws.at(0);
    EXPECT_EQ(flaw.cause, Cause::wrote_unused_output);
    EXPECT_THAT(flaw.message, AllOf(HasSubstr("rank 1"), HasSubstr("only the root")));
  }
}

TEST(Prover, AScatterInPlaceMayWriteOnlyItsOwnShare) {
  const Algorithm whole{.scatter = [](Builder& b) {
    b.rank() == 0 ? b.send(1, b.input()) : b.receive(0, b.input());
  }};
  EXPECT_EQ(prove(whole, {Collective::scatter, 2, 3, 0, true}).flaws.at(0).cause,
            Cause::input_changed);
}

TEST(Prover, AnExchangeIsHeldToWorkInPlaceOnlyIfItSaysSo) {
  Algorithm direct{.send_recv = [](Builder& b) {
    b.exchange({{b.neighbour(1), b.input()}}, {{b.neighbour(-1), b.output()}});
  }};
  const Shape in_place{Collective::send_recv, 3, 2, 0, true};
  EXPECT_TRUE(prove(direct, {Collective::send_recv, 3, 2}).holds(Obligation::provenance));
  EXPECT_EQ(prove(direct, in_place).status, Proof::Status::unsupported);
  direct.exchanges_in_place = true;
  EXPECT_EQ(prove(direct, in_place).flaws.at(0).cause, Cause::race);
}

TEST(Prover, CountsTheTextbooksSteps) {
  const auto steps = [](const char* name, int world) {
    return prove(find_algorithm(name), {.world = world, .count = 4096}).steps;
  };
  EXPECT_EQ(steps("ring", 16), 30);
  EXPECT_EQ(steps("tree", 16), 8);
  EXPECT_EQ(steps("recursive-doubling", 16), 4);
  EXPECT_EQ(steps("recursive-doubling", 17), 6);
  EXPECT_EQ(steps("halving-doubling", 16), 8);
  EXPECT_EQ(steps("hierarchical:8", 20), 7 + 4 + 1);
}

TEST(Prover, HalvingDoublingSendsWhatARingDoes) {
  for (const Claim& sent : prove(halving_doubling_algorithm(), {.world = 8, .count = 1200}).sent)
    EXPECT_EQ(sent.elements, 2100);
}

TEST(Prover, NamesTheLineOfAStep) {
  int line = 0;
  const Flaw flaw = flaw_of(
      [&](Builder& b) {
        line = __LINE__ + 1;
        b.copy(b.output().part(1, 4), b.input());
      },
      {.count = 4});
  EXPECT_EQ(flaw.message, "prover_test.cpp:" + std::to_string(line) +
                              " (rank 0, step 1) writes output[1..4], outside a buffer of 4");
}

TEST(Prover, ALengthBelowZeroIsOutOfBounds) {
  const auto emit = [](Builder& b) {
    const Range huge = b.scratch(b.input().count - 2);
    b.scratch(3);
    b.copy(huge.part(0, 1), b.input());
  };
  EXPECT_EQ(flaw_of(emit, {.count = 1}).cause, Cause::out_of_bounds);
}

TEST(Prover, SeesThatInPlaceTheBuffersAreOne) {
  const auto swap_and_add = [](Builder& b) {
    b.exchange({{1 - b.rank(), b.input()}}, {{1 - b.rank(), b.output()}});
    b.reduce(b.output(), b.output(), b.input());
  };
  EXPECT_THAT(prove({.all_reduce = swap_and_add}, {.world = 2, .count = 3}).flaws, IsEmpty());
  EXPECT_THAT(flaw_of(swap_and_add, {.world = 2, .count = 3, .in_place = true}).message,
              AllOf(HasSubstr("receives output[0..2] from rank 1"),
                    HasSubstr("sends input[0..2] to rank 1"), HasSubstr("the same memory")));
}

TEST(Prover, RefusesOperandsThatOverlapInPart) {
  const auto emit = [](Builder& b) { b.copy(b.output().part(1, 3), b.input().part(0, 3)); };
  EXPECT_EQ(flaw_of(emit, {.count = 4, .in_place = true}).cause, Cause::race);
}

TEST(Prover, ShowsTheWaitCycleWithoutThoseWhoOnlyWaitForIt) {
  const Flaw flaw =
      flaw_of([](Builder& b) { b.receive(b.rank() == 3 ? 1 : b.rank() + 1, b.output()); },
              {.world = 4, .count = 1});
  EXPECT_THAT(flaw.message, HasSubstr("ranks 1 -> 2 -> 3 -> 1"));
  EXPECT_THAT(flaw.notes, ElementsAre(HasSubstr("(rank 2, step 1) waits to receive"),
                                      HasSubstr("(rank 3, step 1) waits to receive")));
}

TEST(Prover, MatchesTransfersWithOnePeerInOrder) {
  const auto halves = [](bool crossed) {
    return [=](Builder& b) {
      const Range theirs = b.scratch(2);
      const int peer = 1 - b.rank();
      b.exchange({{peer, b.input().chunk(0, 2)}, {peer, b.input().chunk(1, 2)}},
                 {{peer, theirs.chunk(crossed, 2)}, {peer, theirs.chunk(!crossed, 2)}});
      b.reduce(b.output(), b.input(), theirs);
    };
  };
  EXPECT_THAT(prove({.all_reduce = halves(false)}, {.world = 2, .count = 2}).flaws, IsEmpty());
  EXPECT_THAT(flaw_of(halves(true), {.world = 2, .count = 2}).message,
              HasSubstr("output[0] holds input[1] of rank 1, where input[0] belongs"));
}

TEST(Prover, IsNotFooledByTheRightNumberOfInputs) {
  const auto twice_own = [](Builder& b) { b.reduce(b.output(), b.input(), b.input()); };
  EXPECT_THAT(flaw_of(twice_own, {.world = 2, .count = 1}).message,
              HasSubstr("holds the input of rank 0 twice, and lacks the input of rank 1"));
}

TEST(Prover, GivesUpOnAnEndlessAlgorithmAndSurvivesAHugeTree) {
  const auto endless = [](Builder& b) {
    for (;;) b.copy(b.output(), b.input());
  };
  EXPECT_EQ(prove({.all_reduce = endless}, {.count = 1}, {1000}).status, Proof::Status::too_large);
  const auto doubling = [](Builder& b) {
    for (int i = 0; i < 200; ++i) b.reduce(b.output(), b.output(), b.output());
  };
  EXPECT_EQ(flaw_of(doubling, {.count = 1, .in_place = true}).cause, Cause::doubled_input);
}

Trees::Id any_tree(Trees& trees, int world, Random& random) {
  std::vector<Trees::Id> open;
  open.reserve(static_cast<std::size_t>(world));
  for (int rank = 0; rank < world; ++rank) open.push_back(Trees::input_of(rank));
  while (open.size() > 1) {
    random.shuffle(open);
    open[0] = trees.combine(open[0], open.back(), 0, {});
    open.pop_back();
  }
  return open[0];
}

TEST(Trees, DifferentOrdersAlwaysHaveInputsThatShowIt) {
  int same = 0;
  Random random(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const int world = random.between(3, 9);
    Trees trees(world);
    const Trees::Id a = any_tree(trees, world, random);
    const Trees::Id b = any_tree(trees, world, random);
    ASSERT_TRUE(trees.is_complete(a));
    if (trees.same_order(a, b)) {
      std::vector<float> inputs(9);
      for (float& input : inputs) input = static_cast<float>(random.unit() - 0.5);
      ASSERT_EQ(trees.sum(a, inputs), trees.sum(b, inputs));
      ++same;
    } else {
      const std::vector<float> inputs = trees.inputs_that_differ(a, b);
      ASSERT_NE(trees.sum(a, inputs), trees.sum(b, inputs));
    }
  }
  EXPECT_GT(same, 100);
}

TEST(SymbolicMemory, RunsBehaveAsSingleElementsWould) {
  constexpr std::size_t count = 40;
  SymbolicMemory memory({.count = count, .in_place = true}, max_operands);
  std::vector<std::size_t> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  Random random(2);
  SymbolicMemory::Contents contents;
  for (int step = 0; step < 300; ++step) {
    const std::size_t length = 1 + random.up_to(step % 2 == 0 ? 3 : 20);
    const std::size_t from = random.up_to(count - length);
    const std::size_t to = random.up_to(count - length);
    memory.read(0, {Buffer::input, from, length}, contents);
    memory.write({Buffer::output, to, length}, contents, {0, 0});
    std::memmove(&expected[to], &expected[from], length * sizeof expected[0]);

    std::vector<std::size_t> held;
    memory.read(0, {Buffer::output, 0, count}, contents);
    for (const auto& run : contents) {
      for (std::size_t i = 0; i < run.count; ++i) held.push_back(run.index + i);
    }
    ASSERT_EQ(held, expected);
  }
}

}  // namespace
}  // namespace lockstep
