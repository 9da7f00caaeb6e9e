#include <gtest/gtest.h>

#include <thread>

#include <lockstep/detail/arithmetic.hpp>

#include "collectives/kernels/host.hpp"
#include "collectives/kernels/prover.hpp"
#include "collectives/kernels/recording.hpp"
#include "collectives/support/random.hpp"

// These tests also run under ThreadSanitizer.
namespace lockstep {
namespace {

template <class Body>
void on_threads(const Kernel& kernel, int world, Body body, double timeout_seconds = 600) {
  const SharedStages stages(world);
  std::vector<std::jthread> ranks;
  ranks.reserve(static_cast<std::size_t>(world));
  for (int rank = 0; rank < world; ++rank) {
    ranks.emplace_back([&, rank] {
      Activity activity;
      body(*connect_on_host(kernel, stages, rank, activity, {.seconds = timeout_seconds}));
    });
  }
}

template <class T>
Completion sum(Communicator& target, DType dtype, std::vector<T>& values) {
  return target.run(in_place_operation(Collective::all_reduce, dtype,
                                       std::as_writable_bytes(std::span(values)), 0, 1));
}

void sum_back_to_back(Communicator& target) {
  for (const std::size_t count : {1U, 1U, 1U, 70'001U, 3U, 1000U, 1000U, 2U, 33'000U, 1U}) {
    std::vector<std::size_t> values(count, count << target.rank());
    sum(target, DType::u64, values);
    EXPECT_EQ(values, std::vector(count, count * ((1U << target.world()) - 1)));
  }
}

TEST(Kernels, SumBackToBack) {
  for (const Kernel& kernel : built_in_kernels()) {
    for (const int world : {2, 3, 8}) on_threads(kernel, world, sum_back_to_back);
  }
}

TEST(Kernels, TwoRanksCanSwitchBetweenOneShotAndTwoShotAtAnyCall) {
  on_threads(*find_kernel("auto"), 2, [](Communicator& target) {
    Random random(1);
    for (std::size_t call = 0; call < 600; ++call) {
      const std::size_t count = std::array{1U, 5U, 4096U, 4097U}[random.up_to(3)];
      std::vector<std::size_t> values(count, call << target.rank());
      sum(target, DType::u64, values);
      EXPECT_EQ(values, std::vector(count, 3 * call));
    }
  });
}

TEST(Kernels, SumInRegisteredBuffersBetweenPrivateCalls) {
  const auto mixed = [](Communicator& target) {
    Random random(2);
    for (const std::size_t capacity : {5000U, 1U << 20}) {
      const auto memory = target.allocate_registered(2 * capacity * sizeof(std::size_t));
      const std::span all(reinterpret_cast<std::size_t*>(memory.get()), 2 * capacity);
      for (std::size_t call = 1; call <= (capacity > 5000 ? 3 : 60); ++call) {
        const std::size_t count =
            capacity > 5000 ? capacity : std::array{1U, 70U, 4999U}[random.up_to(2)];
        const bool in_place = call % 3 == 0;
        const std::span input = all.first(count);
        const std::span output = in_place ? input : all.last(count);
        std::ranges::fill(input, call << target.rank());
        target.run({.type = {DType::u64},
                    .count = count,
                    .in_place = in_place,
                    .input = std::as_bytes(input),
                    .output = std::as_writable_bytes(output),
                    .registered = true});
        const std::size_t total = call * ((1U << target.world()) - 1);
        EXPECT_EQ(std::ranges::count(output, total), count);
        std::vector<std::size_t> values(std::array{1U, 5000U}[random.up_to(1)],
                                        call << target.rank());
        sum(target, DType::u64, values);
        EXPECT_EQ(values.back(), total);
      }
    }
  };
  for (const Kernel& kernel : built_in_kernels()) {
    for (const int world : {2, 3}) on_threads(kernel, world, mixed);
  }
}

TEST(Kernels, UseNoStageForRegisteredBuffers) {
  for (const char* name : {"one-shot", "two-shot"}) {
    for (const bool in_place : {false, true}) {
      kernel::Recording block(1, 4, 0, 1, 64, 2);
      std::size_t budget = 1000;
      block.record({find_kernel(name)->for_large, 1000, true}, in_place, budget);
      EXPECT_FALSE(block.places.empty());
      for (const kernel::Place& place : block.places)
        EXPECT_NE(place.area, kernel::Place::Area::stage);
    }
  }
}

TEST(Kernels, AccumulateNarrowFloatsInF32) {
  for (const Kernel& kernel : built_in_kernels()) {
    on_threads(kernel, 5, [](Communicator& target) {
      // In bf16, 256 + 1 rounds to 256, so a sum that is accumulated in bf16 would lose the ones.
      std::vector values(100, narrow<BFloat16>(target.rank() == 0 ? 256 : 1));
      sum(target, DType::bf16, values);
      for (const BFloat16 value : values) EXPECT_EQ(widen(value), 260);
    });
  }
}

TEST(Kernels, TimeOutIfARankNeverCalls) {
  const auto alone = [](Communicator& target) {
    std::vector<float> values(5);
    if (target.rank() == 1) return;
    EXPECT_EQ(sum(target, DType::f32, values).error, "gave up waiting for rank 1");
  };
  on_threads(*find_kernel("two-shot"), 2, alone, 0.05);
}

void relaxed(kernel::Block& p) {
  for_each_piece(p, [&](kernel::Span piece, std::uint64_t round) {
    const int slot = static_cast<int>(round % 2);
    p.copy(p.stage(p.rank(), slot), p.input() + piece.first, piece.count);
    p.sync();
    p.signal(slot, round, kernel::Order::relaxed);
    for (int peer = 0; peer < p.world(); ++peer) p.wait_at_least(peer, slot, round);
    p.sync();
    p.reduce(
        1, [&](int) { return p.output() + piece.first; }, p.world(),
        [&](int rank) { return p.stage(rank, slot); }, piece.count);
  });
}

TEST(Kernels, ARelaxedFlagFailsItsProof) {
  const Proof proof = KernelSource({"", "", relaxed}).prove({.world = 2, .count = 1}, {});
  EXPECT_EQ(proof.flaws.at(0).cause, Cause::race);
}

#ifdef __SANITIZE_THREAD__
TEST(KernelsDeathTest, ARelaxedFlagFailsUnderThreadSanitizer) {
  const auto run = [] {
    on_threads({"", "", relaxed}, 2, sum_back_to_back);
    std::exit(0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(66), "data race");
}
#endif

TEST(Kernels, TwoShotSendsAsMuchAsARing) {
  const Proof proof = KernelSource(*find_kernel("two-shot")).prove({.world = 4, .count = 4096}, {});
  ASSERT_EQ(proof.sent.size(), 4);
  for (const Claim& sent : proof.sent) EXPECT_EQ(sent.elements, 2 * 3 * 4096 / 4);
}

}  // namespace
}  // namespace lockstep
