#include <sys/socket.h>

#include "collectives/tests/scratch_folder.hpp"
#include "harness/cli/values.hpp"
#include "harness/control/channel.hpp"
#include "harness/output/text/check_text.hpp"
#include "harness/supervisor/launch_plan.hpp"
#include "harness/supervisor/watchdog.hpp"
#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using State = Stop::Rank::State;

TEST(Values, AreParsedAsTheHelpDescribes) {
  EXPECT_THAT(parse_worlds("5..8, 2,3,5", max_world), ElementsAre(2, 3, 5, 6, 7, 8));
  EXPECT_DOUBLE_EQ(parse_seconds("1.5m"), 90);
  EXPECT_EQ(parse_bytes("25M"), 25 << 20);
  EXPECT_THROW(parse_seconds("nan"), UsageError);
  EXPECT_THROW(parse_worlds("8..5", max_world), UsageError);
  EXPECT_THROW(parse_whole("-1", 0, UINT64_MAX), UsageError);
}

TEST(Commands, AreSplitAndQuotedWithoutAShell) {
  EXPECT_THAT(split_command(R"(srun  -J 'a b' "$x;"y\ z '')"),
              ElementsAre("srun", "-J", "a b", "$x;y z", ""));
  EXPECT_THAT(split_command(shell_word("it's $(a) b")), ElementsAre("it's $(a) b"));
}

/// Calls `beat` every simulated 10 ms for a watchdog of two ranks, until it reports a hang or a
/// minute has passed.
std::optional<Stop> watch(const std::function<void(Watchdog&, std::uint64_t tick)>& beat) {
  Watchdog watchdog(2, {.quiet_seconds = 5, .deadlock_seconds = 1});
  for (std::uint64_t tick = 0; tick < 6000; ++tick) {
    beat(watchdog, tick);
    if (auto stop = watchdog.advance(0.01)) return stop;
  }
  return std::nullopt;
}

TEST(Watchdog, ReportsADeadlockBeforeTheTimeout) {
  const auto stop = watch([](Watchdog& watchdog, std::uint64_t tick) {
    if (tick == 0) watchdog.finished(0);
    watchdog.record_heartbeat(1, {.polls = tick, .blocked = true});
  });
  EXPECT_NEAR(stop.value().waited_seconds, 1, 0.05);
  EXPECT_EQ(stop->ranks[1].state, State::blocked);
}

TEST(Watchdog, GivesABusyOrSilentRankTheWholeTimeout) {
  for (const State state : {State::busy, State::silent}) {
    const auto stop = watch([&](Watchdog& watchdog, std::uint64_t tick) {
      watchdog.record_heartbeat(0, {.polls = tick, .blocked = true});
      if (state == State::busy) watchdog.record_heartbeat(1, {});
    });
    EXPECT_NEAR(stop.value().waited_seconds, 5, 0.05);
    EXPECT_EQ(stop->ranks[1].state, state);
  }
}

TEST(Watchdog, EndsALivelockButNotSlowProgress) {
  const auto run = [](std::uint64_t ticks_per_call) {
    return watch([&](Watchdog& watchdog, std::uint64_t tick) {
      for (const int rank : {0, 1})
        watchdog.record_heartbeat(rank, {tick / ticks_per_call, tick, tick, true});
    });
  };
  EXPECT_FALSE(run(1000));
  EXPECT_NEAR(run(1'000'000).value().waited_seconds, 15, 0.05);
}

TEST(Watchdog, GivesTheStartUpsAllowanceOnlyToAFirstCall) {
  for (const bool started : {false, true}) {
    Watchdog watchdog(1, {.quiet_seconds = 5, .deadlock_seconds = 1, .start_up_seconds = 60});
    std::optional<Stop> stop;
    for (int tick = 0; tick < 10'000 && !stop; ++tick) {
      watchdog.record_heartbeat(0, {.started = started});
      stop = watchdog.advance(0.01);
    }
    EXPECT_NEAR(stop.value().waited_seconds, started ? 5 : 65, 0.05);
    EXPECT_EQ(stop->in_start_up, !started);
  }
}

TEST(Watchdog, CutsTheStartUpsAllowanceOnlyIfAllRanksAreAsleep) {
  for (const bool all_asleep : {false, true}) {
    Watchdog watchdog(2, {.quiet_seconds = 5, .deadlock_seconds = 1, .start_up_seconds = 60});
    std::optional<Stop> stop;
    for (int tick = 0; tick < 10'000 && !stop; ++tick) {
      watchdog.record_heartbeat(0, {.asleep = true});
      watchdog.record_heartbeat(1, {.asleep = all_asleep});
      stop = watchdog.advance(0.01);
    }
    EXPECT_NEAR(stop.value().waited_seconds, all_asleep ? 15 : 65, 0.05);
  }
}

TEST(Watchdog, BlamesNobodyForAPauseOfTheMachine) {
  EXPECT_FALSE(Watchdog(2, {5, 1}).advance(3600));
}

using TimedRanks = Program;

TEST_F(TimedRanks, DoNotHangJustBecauseTheirHeartbeatsAreRare) {
  // Each call takes 50 ms, and a request makes so many that it outlasts the timeout.
  const Ended ended =
      run({"bench", built("libtest_plugin.so") + ":slow", "--ranks", "2", "--dtype", "i32", "-b",
           "8", "-e", "8", "-n", "1", "-N", "1", "--timeout", "0.15s"});
  EXPECT_EQ(ended.code, 0) << ended.out << ended.err;
}

TEST(Channel, CarriesMessagesAndRefusesOversizedOnes) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  Channel ours{Descriptor(ends[0])};
  Channel theirs{Descriptor(ends[1])};
  const Case tried{.ranks = 3, .calls = {{.type = {DType::u64, "MPI_UNSIGNED_LONG"}, .count = 7}}};
  theirs.send(RunCase{tried});
  theirs.send_crash({.signal = 11});
  theirs.send(Gather{std::string(1000, 'x')});
  EXPECT_EQ(std::get<RunCase>(ours.receive().value()).tried, tried);
  EXPECT_EQ(std::get<Crash>(ours.receive().value()).signal, 11);
  EXPECT_THROW(ours.take(256), std::length_error);
}

}  // namespace
}  // namespace lockstep
