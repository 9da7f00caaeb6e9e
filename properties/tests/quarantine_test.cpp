#include "properties/findings/quarantine.hpp"

#include <gtest/gtest.h>

namespace lockstep {
namespace {

const Symptom crash{Cause::crash};

Case lone(int ranks, const Call& call) { return {ranks, {call}}; }

TEST(Quarantine, SetsAsideOnlyWhatHasFailedInEveryRespect) {
  for (const bool has_failed : {false, true}) {
    Quarantine quarantine;
    for (const std::size_t count : {16U, 19U, 22U})
      quarantine.record(lone(3, {.count = count}), crash, {}, has_failed);
    EXPECT_TRUE(quarantine.avoids(lone(3, {.count = 20})));
    EXPECT_TRUE(quarantine.avoids({3, {{.count = 1}, {.count = 19}}}));
    EXPECT_EQ(quarantine.avoids(lone(3, {.count = 100})), has_failed);
    for (const Case& other :
         {lone(4, {.count = 19}), lone(3, {.type = {DType::f64}, .count = 19}),
          lone(3, {.op = Op::max, .count = 19}), lone(3, {.count = 19, .in_place = true}),
          lone(3, {.count = 0}), lone(3, {.count = 100'000})}) {
      EXPECT_FALSE(quarantine.avoids(other)) << describe(other)[0];
    }
  }
}

TEST(Quarantine, ReachesOverNoCallThatHasCompleted) {
  const Case passed = lone(3, {.count = 20});
  const CompletedCalls completed{{{passed, passed.calls[0]}, {}}};
  Quarantine quarantine;
  for (const std::size_t count : {16U, 19U, 22U})
    quarantine.record(lone(3, {.count = count}), crash, completed, true);
  EXPECT_TRUE(quarantine.avoids(lone(3, {.count = 22})));
  EXPECT_FALSE(quarantine.avoids(passed));
  EXPECT_FALSE(quarantine.avoids(lone(3, {.count = 23})));
}

TEST(Quarantine, GivesUpOnAPatternOnlyOnceTheCheckHasFailed) {
  const Case flaky = lone(2, {.count = 8});
  const CompletedCalls completed{{{flaky, flaky.calls[0]}, {}}};
  for (const bool has_failed : {false, true}) {
    Quarantine quarantine;
    for (int times = 0; times < 20; ++times) quarantine.record(flaky, crash, completed, has_failed);
    EXPECT_EQ(quarantine.avoids(flaky), has_failed);
  }
}

}  // namespace
}  // namespace lockstep
