// Sound kernels give the right results and no incident, under any conditions.

#include "simulator/tests/kernels/kernels.hpp"

namespace lockstep::sim {
namespace {

using testing::ElementsAre;

/// Gives `check` a fresh machine for several seeds, with lanes apart, and with no weak memory.
template <class Check>
void under_all_conditions(Check check) {
  for (std::uint64_t seed = 0; seed < 8 && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Kernels rig(
        {seed, seed % 4 == 3 ? Assumption::warps_stay_converged : Assumption::none, seed > 0}, 1);
    check(rig);
  }
}

int identity(int i) { return i; }

TEST(Kernels, LanesTakeTheirOwnPaths) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(150);
    rig.launch("diverge", blocks_of(3, 50), out);
    EXPECT_EQ(rig.results(out, 150), tabulate(150U, winding_path));
  });
}

TEST(Kernels, FunctionsCallOthersAndPassStructures) {
  under_all_conditions([](Kernels& rig) {
    const Record record{-3, 20.5, {100, -200, 300}};
    const Address out = rig.zeros(40);
    rig.launch("call_functions", blocks_of(1, 40), out, record);
    EXPECT_EQ(rig.results(out, 40), tabulate(40, [&](int i) { return by_calls(record, i); }));
  });
}

TEST(Kernels, EachThreadHasItsOwnLocalMemory) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(128);
    rig.launch("use_local_memory", blocks_of(2, 64), out);
    EXPECT_EQ(rig.results(out, 128), tabulate(128U, sorted_digits));
  });
}

TEST(Kernels, ThreadsKnowTheirPlaceInThreeDimensions) {
  std::vector<int> expected;
  for (int i = 0; i < 12 * 60; ++i) {
    const int block = i / 60;
    expected.insert(expected.end(),
                    {i % 5, i / 5 % 3, i / 15 % 4, block % 2, block / 2 % 3, block / 6});
  }
  Kernels rig;
  const Address out = rig.zeros(expected.size());
  rig.launch("read_position", {.grid = {2, 3, 2}, .block = {5, 3, 4}}, out);
  EXPECT_EQ(rig.results(out, expected.size()), expected);
}

TEST(Kernels, ShufflesKeepToTheirSegments) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(160);
    rig.launch("shuffle", blocks_of(1, 32), out);
    EXPECT_EQ(rig.results(out, 160), tabulate(160, [](int i) {
                const int lane = i % 32;
                const int from[] = {lane / 16 * 16 + lane * 3 % 16, lane % 8 < 3 ? lane : lane - 3,
                                    lane + 5 > 31 ? lane : lane + 5, lane ^ 6, lane ^ 1};
                return (100 + from[i / 32]) * (i >= 128 && lane % 2 == 0 ? -1 : 1);
              }));
  });
}

TEST(Kernels, VotesCountOnlyTheirMembers) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(6);
    rig.launch("vote", blocks_of(1, 32), out);
    EXPECT_THAT(rig.results(out, 6), ElementsAre(0x49249249, 1, 0, 0x9200, 165, -25));
  });
}

TEST(Kernels, BarriersLeaveOutThreadsThatHaveExited) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(70);
    rig.launch("count_at_barriers", blocks_of(1, 128), out);
    EXPECT_THAT(rig.results(out, 70), testing::Each(3510));
  });
}

TEST(Kernels, NamedBarriersOrderAProducerAndAConsumer) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(128);
    rig.launch("produce_and_consume", blocks_of(1, 96), out);
    EXPECT_EQ(rig.results(out, 128), tabulate(128, [](int i) { return i ^ 31; }));
  });
}

TEST(Kernels, EachBlockHasItsOwnStaticAndDynamicSharedMemory) {
  under_all_conditions([](Kernels& rig) {
    const Address data = rig.upload(tabulate(192, identity));
    rig.launch("reverse_in_shared", {.grid = {3}, .block = {64}, .dynamic_shared_bytes = 256}, data,
               1);
    EXPECT_EQ(rig.results(data, 192), tabulate(192, [](int i) { return 1000 + (i ^ 63); }));
  });
}

TEST(Kernels, AsynchronousCopiesArriveAndFillWithZeros) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(256);
    rig.launch("copy_asynchronously", blocks_of(1, 64), rig.upload(tabulate(256, identity)), out);
    EXPECT_EQ(rig.results(out, 256), tabulate(256, [](int i) { return i >= 254 ? 0 : i ^ 252; }));
  });
}

TEST(Kernels, BulkCopiesCompleteTheirBarrierAndTheirGroup) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(256);
    rig.launch("copy_in_bulk", blocks_of(1, 256), rig.upload(tabulate(256, identity)), out, 1);
    EXPECT_EQ(rig.results(out, 256), tabulate(256, [](int i) { return 2 * i; }));
  });
}

TEST(Kernels, GenericPointersReachEverySpaceAndEachGpuHasItsOwnVariables) {
  Kernels rig(0, 2);
  const Address out = rig.zeros(4);
  for (const auto& [gpu, counter] : {std::pair{0, 1040}, {0, 1041}, {1, 1040}}) {
    rig.launch_on(gpu, "use_every_space", blocks_of(1, 1), out, 2);
    const std::vector<int> got = rig.results(out, 4);
    EXPECT_THAT(got, ElementsAre(counter, 2009, 3008, testing::AnyOf(5, 1005)));
  }
  EXPECT_THAT(rig.download(rig.machine.variable(rig.module, 0, "counter").value().start, 1),
              ElementsAre(42));
}

TEST(Kernels, AtomicsLoseNoUpdate) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.upload(std::vector<Totals>(1));
    rig.launch("use_atomics", blocks_of(2, 64), out);
    EXPECT_THAT(rig.results(out, 4), ElementsAre(127 * 64, -120, 8, 2));
    const Totals totals = rig.download<Totals>(out, 1)[0];
    EXPECT_EQ(totals.bits, 0xff);
    EXPECT_EQ(totals.halves, 64);
    EXPECT_EQ(totals.quarters, 32);
    EXPECT_EQ(totals.pair, 0xdc005800);  // -256 and 128
  });
}

TEST(Kernels, ALaneThatHoldsALockIsNotStarvedByItsWarp) {
  under_all_conditions([](Kernels& rig) {
    const Address count = rig.zeros(1);
    rig.launch("count_under_lock", blocks_of(2, 40), rig.zeros(1), count);
    EXPECT_THAT(rig.results(count, 1), ElementsAre(80));
  });
}

TEST(Kernels, BlocksOfAClusterReadEachOthersSharedMemory) {
  under_all_conditions([](Kernels& rig) {
    const Address out = rig.zeros(256);
    rig.launch("read_next_block", {.grid = {8}, .block = {32}, .cluster = {4}}, out, 1);
    EXPECT_EQ(rig.results(out, 256),
              tabulate(256, [](int i) { return i / 128 * 128 + (i + 32) % 128; }));
  });
}

TEST(Kernels, ADependentKernelThatWaitsSeesAllOfTheOneBefore) {
  under_all_conditions([](Kernels& rig) {
    const Address data = rig.zeros(2);
    rig.launch("write_after_trigger", {}, data);
    rig.launch("read_as_dependent", {.starts_early = true}, data, 1);
    EXPECT_THAT(rig.results(data, 2), ElementsAre(1, 1));
  });
}

TEST(Kernels, ACooperativeGridSynchronises) {
  under_all_conditions([](Kernels& rig) {
    const Address data = rig.upload(tabulate(320, identity));
    rig.launch("rotate_across_grid", {.grid = {5}, .block = {64}, .cooperative = true}, data);
    EXPECT_EQ(rig.results(data, 320), tabulate(320, [](int i) { return (i + 192) % 320; }));
  });
}

TEST(Kernels, PrintfFormatsAsTheHostsDoes) {
  Kernels rig;
  rig.launch("print", {}, -12);
  EXPECT_EQ(text_of(rig.finish()), "");
  EXPECT_EQ(rig.printed, "-12| 1.50|text|0x10000000000|x|7  |%\n");
}

TEST(Kernels, TheirLayoutAndBoundsAreKnown) {
  Kernels rig;
  const KernelInfo info = rig.machine.info_of(rig.machine.load_kernel(rig.module, "bounded"));
  EXPECT_THAT(info.parameters, ElementsAre(testing::FieldsAre(0, 1), testing::FieldsAre(8, 24),
                                           testing::FieldsAre(32, 2)));
  EXPECT_EQ(info.max_threads, 128);
  EXPECT_EQ(info.required_cluster, Dim3{2});
}

}  // namespace
}  // namespace lockstep::sim
