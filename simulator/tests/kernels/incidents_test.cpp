#include <set>

#include "simulator/tests/kernels/kernels.hpp"

namespace lockstep::sim {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using enum Incident::Kind;

TEST(Incidents, AStrayAccessIsCaughtToTheByte) {
  for (const bool writes : {false, true}) {
    for (const int offset : {-1, 0, 12, 13}) {
      Kernels rig;
      const Address at = rig.upload(std::vector<char>(13)) + static_cast<Address>(offset);
      const Address other = rig.zeros(1);
      rig.launch("copy_byte", {}, writes ? at : other, writes ? other : at);
      if (offset == 0 || offset == 12) {
        EXPECT_EQ(text_of(rig.finish()), "");
      } else {
        EXPECT_THAT(rig.incident(stray_access), names_line("the copy of a byte"));
      }
    }
  }
}

TEST(Incidents, AVectorMayNotHangOverTheEnd) {
  Kernels rig;
  rig.launch("copy_vector", {}, rig.zeros(4), rig.upload(std::vector<char>(31)) + 16);
  EXPECT_THAT(rig.incident(stray_access), HasSubstr("31-byte buffer"));
}

TEST(Incidents, NullFreedAndUnsharedMemoryAreStray) {
  for (int kind = 0; kind < 3; ++kind) {
    Kernels rig(0, 2);
    const Address from = rig.zeros(1, 1);
    if (kind == 1) rig.machine.unmap(0, from);
    if (kind == 2) rig.machine.allow_peer_access(0, 0, 1, false);
    rig.launch("copy_word", {}, rig.zeros(1), kind == 0 ? 0 : from);
    EXPECT_THAT(rig.incident(stray_access), HasSubstr("rank 0"));
  }
}

TEST(Incidents, ConfinedMemoryIsCalledByItsName) {
  Kernels rig;
  const Address all = rig.zeros(16);
  rig.machine.confine(0, all + 8, 8, "the input");
  rig.launch("copy_byte", {}, all + 15, all + 8);
  EXPECT_EQ(text_of(rig.finish()), "");
  rig.launch("copy_byte", {}, all + 16, all + 8);
  EXPECT_THAT(rig.incident(stray_access), HasSubstr("the input"));
}

TEST(Incidents, AnAccessMustBeAlignedToItsWholeSize) {
  for (const auto& [kernel, offset] : {std::pair{"copy_word", 2U}, {"copy_vector", 8U}}) {
    Kernels rig;
    rig.launch(kernel, {}, rig.zeros(8), rig.zeros(8) + offset);
    EXPECT_THAT(rig.incident(misaligned_access), HasSubstr(kernel));
  }
}

TEST(Incidents, OneUnwrittenByteMakesAReadUninitialised) {
  for (const std::size_t written : {3U, 4U}) {
    Kernels rig;
    const Address fresh = rig.machine.allocate(0, 0, 8), zero = rig.zeros(1);
    for (std::size_t i = 0; i < written; ++i) rig.launch("copy_byte", {}, fresh + i, zero);
    rig.launch("copy_word", {}, rig.zeros(1), fresh);
    if (written == 4) {
      EXPECT_EQ(text_of(rig.finish()), "");
    } else {
      EXPECT_THAT(rig.incident(uninitialised_read), HasSubstr("copy_word"));
    }
  }
}

TEST(Incidents, FreshMemoryHoldsRubbishThatDependsOnTheSeedAndMayBeZeros) {
  std::set<std::vector<int>> seen;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Kernels rig(seed);
    seen.insert(rig.download(rig.machine.allocate(0, 0, 64), 16));
  }
  EXPECT_GT(seen.size(), 8);
  EXPECT_TRUE(seen.contains(std::vector<int>(16)));
}

TEST(Incidents, SharedMemoryHasAnEndAndStartsUnwritten) {
  for (const auto& [read, kind] : {std::pair{9, uninitialised_read}, {10, stray_access}}) {
    Kernels rig;
    rig.launch("index_shared", {.dynamic_shared_bytes = 40}, rig.zeros(1), 0, read);
    EXPECT_THAT(rig.incident(kind), HasSubstr("shared memory"));
  }
}

TEST(Incidents, ARaceInSharedMemoryNamesBothLines) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    Kernels rig(seed);
    rig.launch("reverse_in_shared", {.block = {64}, .dynamic_shared_bytes = 256}, rig.zeros(64), 0);
    std::vector<Incident> races = rig.finish();
    std::erase_if(races, [](const Incident& incident) { return incident.kind != race; });
    EXPECT_THAT(text_of(races), AllOf(names_line("the shared write"), names_line("the shared read"),
                                      HasSubstr("block 0"), HasSubstr("thread ")));
  }
}

TEST(Incidents, ABulkCopyHasNotArrivedUntilItsBarrierIsAwaited) {
  Kernels rig;
  rig.launch("copy_in_bulk", blocks_of(1, 256), rig.zeros(256), rig.zeros(256), 0);
  EXPECT_THAT(text_of(rig.finish()), names_line("the use of the bulk copy"));
}

TEST(Incidents, ATornReadIsReportedJustWhenItsThreadGoesOnWithIt) {
  int torn = 0;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Kernels rig(seed);
    const Address out = rig.zeros(4);
    rig.launch("pass_packet", blocks_of(2, 1), rig.zeros(4), out, static_cast<int>(seed % 2));
    const std::string text = text_of(rig.finish());
    if (rig.download(out, 1)[0] == 1) {
      EXPECT_EQ(text, "") << "seed " << seed;
    } else {
      ++torn;
      EXPECT_THAT(text, AllOf(HasSubstr("a torn read"), names_line("the packet's store"),
                              names_line("the packet's load")));
    }
  }
  EXPECT_GT(torn, 0);
}

TEST(Incidents, ABlockMayNotLeaveWhileItsClusterReadsItsSharedMemory) {
  Kernels rig;
  rig.launch("read_next_block", {.grid = {32}, .block = {32}, .cluster = {4}}, rig.zeros(1024), 0);
  EXPECT_THAT(rig.incident(stray_access), HasSubstr("shared memory"));
}

TEST(Incidents, ADependentKernelThatDoesNotWaitRaces) {
  std::set<int> seen;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Kernels rig(seed);
    const Address data = rig.zeros(2);
    rig.launch("write_after_trigger", {}, data);
    rig.launch("read_as_dependent", {.starts_early = true}, data, 0);
    EXPECT_THAT(rig.incident(race), HasSubstr("write_after_trigger"));
    seen.insert(rig.download(data, 2)[1]);
  }
  EXPECT_THAT(seen, testing::ElementsAre(0, 1));
}

TEST(Incidents, ACopyMayMissDataThatWasAnnouncedWithNoRelease) {
  for (const int fences : {0, 1}) {
    std::set<int> seen;
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      Kernels rig(seed, 2);
      const Address words = rig.zeros(3);
      const Address copy = rig.zeros(1, 1);
      rig.launch_on(0, "announce", {}, words, fences);
      rig.launch_on(1, "await_announcement", {}, words);
      rig.copy_on(1, copy, words, sizeof(int));
      rig.launch_on(1, "end_announcement", {}, words);
      EXPECT_EQ(rig.finish().empty(), fences == 1);
      seen.insert(rig.download(copy, 1)[0]);
    }
    EXPECT_EQ(seen, (fences == 1 ? std::set{1} : std::set{0, 1}));
  }
}

TEST(Incidents, AFailedAssertionOrATrapStopsTheMachine) {
  Kernels rig, trapped;
  rig.launch("insist", blocks_of(1, 64), 64);
  EXPECT_EQ(text_of(rig.finish()), "");
  rig.launch("insist", blocks_of(1, 64), 37);
  EXPECT_THAT(rig.incident(trap), AllOf(HasSubstr("threadIdx.x != number"), HasSubstr("thread 37"),
                                        names_line("the assertion")));
  trapped.launch("give_up", {});
  EXPECT_THAT(trapped.incident(trap), names_line("the trap"));
}

TEST(Deadlock, SaysWhoWaitsWhereAndEndsWhenTheHostWrites) {
  Kernels rig(0, 2);
  const Address first = rig.zeros(1), second = rig.zeros(1, 1);
  rig.launch_on(0, "wait_then_signal", {}, first, second);
  rig.launch_on(1, "wait_then_signal", {}, second, first);
  EXPECT_THAT(rig.incident(deadlock),
              AllOf(HasSubstr("rank 0"), HasSubstr("rank 1"), names_line("the wait")));
  const std::byte one{1};
  ASSERT_TRUE(rig.machine.poke(0, second, {&one, 1}));
  EXPECT_EQ(rig.run(), Machine::Halt::awaited);
}

TEST(Deadlock, ShowsAllOfAPolledVectorAndTheWriterOfEachPart) {
  Kernels rig;
  const Address packet = rig.zeros(4);
  rig.launch("wait_for_other_parts", {}, packet);
  EXPECT_THAT(rig.incident(deadlock),
              AllOf(HasSubstr("holds {0x7, 0x0, 0x0, 0x9}"), names_line("the first part"),
                    names_line("the last part")));
}

TEST(Deadlock, IsFoundAtBarriers) {
  Kernels rig;
  rig.launch("wait_at_different_barriers", blocks_of(1, 64));
  EXPECT_THAT(rig.incident(deadlock), names_line("the lonely barrier"));
}

TEST(Deadlock, IsNotClaimedOfALoopThatWillGiveUp) {
  Kernels rig;
  const Address out = rig.zeros(1);
  rig.launch("wait_with_patience", {}, rig.zeros(1), out);
  EXPECT_THAT(rig.results(out, 1), testing::ElementsAre(5000));
}

TEST(Replay, ARunDependsOnItsSeedAndNotOnHowItIsSliced) {
  const auto order = [](std::uint64_t seed, std::uint64_t budget) {
    Kernels rig(seed);
    const Address out = rig.zeros(512);
    rig.launch("take_tickets", blocks_of(4, 128), rig.zeros(1), out);
    while (rig.run(budget) == Machine::Halt::spent) continue;
    return rig.download(out, 512);
  };
  std::set<std::vector<int>> orders;
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    EXPECT_EQ(order(seed, 1 << 30), order(seed, 10));
    orders.insert(order(seed, 1 << 30));
  }
  EXPECT_GT(orders.size(), 5);
}

TEST(Refusals, NameTheInstructionItsKernelAndItsLine) {
  Kernels rig;
  EXPECT_THAT(
      [&] { rig.machine.load_kernel(rig.module, "multiply_matrices"); },
      testing::ThrowsMessage<Refusal>(AllOf(HasSubstr("movmatrix"), names_line("the tensor core"),
                                            HasSubstr("multiply_matrices"))));
  EXPECT_THAT([&] { rig.machine.load_kernel(rig.module, "absent"); },
              testing::ThrowsMessage<Refusal>(HasSubstr("absent")));
}

}  // namespace
}  // namespace lockstep::sim
