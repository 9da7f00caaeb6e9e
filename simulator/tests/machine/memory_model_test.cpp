// What chapter 8 of the PTX manual allows and forbids. The tests have their usual names.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "simulator/tests/machine/litmus.hpp"

namespace lockstep::sim::litmus {
namespace {

std::string scoped(std::string code, Place scope) {
  for (std::size_t at = 0; (at = code.find('$')) != std::string::npos;) {
    code.replace(at, 1, scopes.at(scope));
  }
  return code;
}

bool last_read_zero(const Outcome& outcome) { return outcome.registers.back()[0] == 0; }

void expect_ordered_if(bool ordered, const Litmus& test) {
  expect(test, ordered ? never : sometimes, ordered ? never : always);
}

/// How one thread raises the flag y, and how another waits for it. A $ stands for a scope.
struct Signal {
  std::string raise, wait;

  Litmus passing_x(Place place, Place writer_scope = other_gpu,
                   Place reader_scope = other_gpu) const {
    return {{{"st.u32 [x], 1;" + scoped(raise, writer_scope)},
             {scoped(wait, reader_scope) + "ld.u32 r0, [x];", place}},
            last_read_zero};
  }
};

const std::string release_y = "st.release.$.u32 [y], 1;", relax_y = "st.relaxed.$.u32 [y], 1;";
const std::string acquire_y = await("ld.acquire.$.u32 t, [y]");
const std::string poll_y = await("ld.relaxed.$.u32 t, [y]");
const std::string volatile_y = "st.volatile.u32 [y], 1;";
const std::string poll_volatile_y = await("ld.volatile.u32 t, [y]");
const std::string fence = "fence.acq_rel.$;";

TEST(MessagePassing, NeedsAScopeThatCoversBothThreadsOnBothSides) {
  for (const Signal& signal : {Signal{release_y, acquire_y},
                               {fence + volatile_y, poll_volatile_y + fence},
                               {"red.release.$.add.u32 [y], 1;", poll_y + "fence.sc.$;"}}) {
    for (const Place place : places) {
      for (const Place scope : places) {
        expect_ordered_if(scope >= place, signal.passing_x(place, scope, scope));
        if (scope == other_gpu) continue;
        expect_ordered_if(scope >= place, signal.passing_x(place, scope, other_gpu));
        expect_ordered_if(scope >= place, signal.passing_x(place, other_gpu, scope));
      }
    }
  }
}

TEST(MessagePassing, WorksWithEveryReleaseAndAcquirePattern) {
  for (const Signal& signal :
       {Signal{fence + relax_y, acquire_y},
        {"fence.release.$;" + relax_y, poll_y + "fence.acquire.$;"},
        {"membar.sys;" + volatile_y, poll_volatile_y + "membar.sys;"},
        {"atom.release.$.exch.b32 t, [y], 1;", await("atom.acquire.$.cas.b32 t, [y], 1, 0")},
        {fence + "atom.$.add.u32 t, [y], 1;", await("atom.$.or.b32 t, [y], 0") + fence},
        {"st.release.$.u32 [y], 2;" + relax_y, acquire_y},
        {release_y, poll_y + "ld.acquire.$.u32 t, [y];"}}) {
    for (const Place place : places) expect_ordered_if(true, signal.passing_x(place));
  }
}

TEST(MessagePassing, MembarHasTheScopeOfItsLevel) {
  for (const auto& [membar, scope] :
       {std::pair{"membar.cta;", same_block}, {"membar.gl;", same_gpu}}) {
    const Signal signal{membar + volatile_y, poll_volatile_y + membar};
    for (const Place place : places) expect_ordered_if(scope >= place, signal.passing_x(place));
  }
}

TEST(MessagePassing, FailsWithAHalfMissingOrMisplaced) {
  for (const Signal& signal : {Signal{volatile_y, poll_volatile_y},
                               {release_y, poll_y},
                               {relax_y, acquire_y},
                               {relax_y + fence, acquire_y},
                               {release_y, fence + poll_y},
                               {"fence.acquire.$;" + relax_y, acquire_y},
                               {release_y, poll_y + "fence.release.$;"},
                               {"st.release.$.u32 [z], 1;" + relax_y, acquire_y},
                               {release_y, poll_y + "ld.acquire.$.u32 t, [z];"},
                               {"atom.$.add.u32 t, [y], 1;", await("atom.$.or.b32 t, [y], 0")}}) {
    for (const Place place : places) expect_ordered_if(false, signal.passing_x(place));
  }
}

TEST(MessagePassing, AReleaseDoesNotCoverLaterStores) {
  for (const Place place : places) {
    expect_ordered_if(false, {{{scoped("fence.acq_rel.$; st.u32 [x], 1;" + relax_y, place)},
                               {scoped(acquire_y, place) + "ld.u32 r0, [x];", place}},
                              last_read_zero});
  }
}

/// PTX does not call this a race, so it is reported only when it has done harm.
TEST(MessagePassing, VolatileDataMayBeStale) {
  for (const Place place : places) {
    expect({{{"st.volatile.u32 [x], 1;" + volatile_y},
             {poll_volatile_y + "ld.volatile.u32 r0, [x];", place}},
            last_read_zero},
           sometimes, when_weak);
  }
}

TEST(MessagePassing, AReductionIsNoAcquire) {
  for (const bool reduces : {false, true}) {
    const std::string adds = reduces ? "red.sys.add.u32 [y], 1;" : "atom.sys.add.u32 t, [y], 1;";
    expect({{{"st.volatile.u32 [x], 1; st.release.sys.u32 [y], 1;"},
             {adds + "fence.acq_rel.sys; ld.volatile.u32 r0, [x];", other_gpu}},
            [](const Outcome& o) { return o.y == 2 && last_read_zero(o); }},
           reduces ? sometimes : never, never);
  }
}

TEST(StoreBuffering, IsForbiddenOnlyByScFencesOfAWideEnoughScope) {
  const auto with = [](const std::string& between, Place place) {
    return Litmus{{{"st.volatile.u32 [x], 1;" + between + "ld.volatile.u32 r0, [y];"},
                   {"st.volatile.u32 [y], 1;" + between + "ld.volatile.u32 r0, [x];", place}},
                  [](const Outcome& o) { return o.registers[0][0] == 0 && last_read_zero(o); }};
  };
  for (const Place place : places) {
    expect(with("", place), sometimes, never);
    expect(with("fence.acq_rel.sys;", place), sometimes, never);
    expect(with("membar.sys;", place), never, never);
    for (const Place scope : places) {
      expect(with(scoped("fence.sc.$;", scope), place), scope >= place ? never : sometimes, never);
    }
  }
}

TEST(IndependentReads, AgreeOnTheOrderOfWritesOnlyWithScFences) {
  for (const std::string between : {"", "fence.sc.sys;"}) {
    expect({{{"st.volatile.u32 [x], 1;"},
             {volatile_y, other_gpu},
             {await("ld.volatile.u32 t, [x]") + between + "ld.volatile.u32 r0, [y];", other_gpu},
             {poll_volatile_y + between + "ld.volatile.u32 r0, [x];", other_gpu}},
            [](const Outcome& o) { return o.registers[2][0] == 0 && last_read_zero(o); }},
           between.empty() ? sometimes : never, never);
  }
}

TEST(Coherence, OneLocationIsSequentiallyConsistent) {
  for (const Place place : places) {
    const auto write = [&](int value) {
      return scoped(fmt::format("st.relaxed.$.u32 [x], {};", value), place);
    };
    const auto read = [&](int into) {
      return scoped(fmt::format("ld.relaxed.$.u32 r{}, [x];", into), place);
    };
    const std::vector<Thread> reading_twice{{write(1) + write(2)}, {read(0) + read(1), place}};
    // CoRR and CoWW.
    expect({reading_twice,
            [](const Outcome& o) { return o.registers[1][1] < o.registers[1][0] || o.x != 2; }},
           never, never);
    expect({reading_twice, [](const Outcome& o) { return o.registers[1][1] > o.registers[1][0]; }},
           sometimes, never);
    // CoWR.
    expect({{{write(1) + read(0)}, {write(2), place}},
            [](const Outcome& o) { return o.registers[0][0] != 1 && o.registers[0][0] != o.x; }},
           never, never);
    // CoRW.
    expect(
        {{{read(0) + write(1)}, {write(2), place}},
         [](const Outcome& o) { return o.registers[0][0] != 0 && o.x + o.registers[0][0] != 3; }},
        never, never);
  }
}

TEST(Coherence, AnEarlierStoreMayOvertakeALaterOneUnlessTheyAreOrdered) {
  for (const Place place : places) {
    for (const bool ordered : {false, true}) {
      expect_ordered_if(ordered,
                        {{{"st.u32 [x], 1;" + scoped(ordered ? release_y : relax_y, place)},
                          {scoped(acquire_y, place) + "st.u32 [x], 2;", place}},
                         [](const Outcome& o) { return o.x != 2; }});
    }
  }
}

TEST(Cumulativity, ABarrierLetsOneThreadReleaseOrAcquireForItsBlock) {
  for (const Place place : {same_cluster, same_gpu, other_gpu}) {
    for (const std::string barrier : {"barrier.sync 0;", ""}) {
      expect_ordered_if(!barrier.empty(), {{{"st.u32 [x], 1;" + barrier},
                                            {barrier + scoped(release_y, place)},
                                            {scoped(acquire_y, place) + barrier, place},
                                            {barrier + "ld.u32 r0, [x];"}},
                                           last_read_zero});
    }
  }
}

TEST(Cumulativity, AFenceCoversOnlyItsOwnThreadWithoutABarrier) {
  expect_ordered_if(false, {{{"st.u32 [x], 1; st.volatile.u32 [z], 1;"},
                             {await("ld.volatile.u32 t, [z]") + "membar.sys;" + volatile_y},
                             {poll_volatile_y + "membar.sys; ld.u32 r0, [x];", other_gpu}},
                            last_read_zero});
}

TEST(Cumulativity, AClusterBarrierOrdersUnlessItIsRelaxed) {
  for (const std::string order : {"", ".relaxed"}) {
    const std::string barrier = "barrier.cluster.arrive" + order + "; barrier.cluster.wait;";
    expect_ordered_if(order.empty(),
                      {{{"st.u32 [x], 1;" + barrier}, {barrier + "ld.u32 r0, [x];", same_cluster}},
                       last_read_zero});
  }
}

/// ISA2: each link of a chain needs only a scope that covers its own two ends.
TEST(Cumulativity, OrderPassesAlongAChainOfDifferentScopes) {
  for (const Place first : places) {
    for (const Place second : places) {
      for (const bool whole : {true, false}) {
        const std::string pass_on = whole ? "st.release.$.u32 [z], 1;" : "st.relaxed.$.u32 [z], 1;";
        expect_ordered_if(
            whole,
            {{{"st.u32 [x], 1;" + scoped(release_y, first)},
              {scoped(acquire_y, first) + scoped(pass_on, second), first},
              {scoped(await("ld.acquire.$.u32 t, [z]"), second) + "ld.u32 r0, [x];", second}},
             last_read_zero});
      }
    }
  }
}

/// WRC.
TEST(Cumulativity, AReleaseCoversTheWritesThatItsThreadHasSeen) {
  for (const Place place : places) {
    for (const bool releases : {true, false}) {
      expect({{{"st.volatile.u32 [x], 1;"},
               {await("ld.volatile.u32 t, [x]") + scoped(releases ? release_y : relax_y, place),
                place},
               {scoped(acquire_y, place) + "ld.volatile.u32 r0, [x];", place}},
              last_read_zero},
             releases ? never : sometimes, releases ? never : when_weak);
    }
  }
}

TEST(ReleaseSequence, GoesOnThroughAnAtomicButNotThroughAStore) {
  for (const Place place : places) {
    for (const bool atomic : {true, false}) {
      const std::string step =
          atomic ? "atom.sys.add.u32 t, [y], 1;" : "st.relaxed.sys.u32 [y], 2;";
      // A reader that happens to see the first value acquires from it, and then has no race.
      const Frequency unordered = atomic ? never : sometimes;
      expect({{{"st.u32 [x], 1; st.release.sys.u32 [y], 1;"},
               {poll_volatile_y + step, place},
               {await("ld.acquire.sys.u32 t, [y]", 2) + "ld.u32 r0, [x];", place}},
              last_read_zero},
             unordered, unordered);
    }
  }
}

TEST(Atomicity, HoldsOnlyWithinTheScope) {
  for (const Place place : places) {
    for (const Place scope : places) {
      const std::string add = scoped("atom.$.add.u32 r0, [x], 1;", scope);
      expect_ordered_if(scope >= place,
                        {{{add}, {add, place}}, [](const Outcome& o) { return o.x != 2; }});
    }
  }
}

}  // namespace
}  // namespace lockstep::sim::litmus
