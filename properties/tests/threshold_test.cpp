#include "properties/cases/thresholds.hpp"

#include <gmock/gmock.h>
#include <numeric>

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Returns the thresholds of a target that uses one function, which depends on the count, that
/// often.
std::vector<std::size_t> thresholds_of(
    std::size_t world, const std::function<std::pair<const char*, std::size_t>(std::size_t)>& uses,
    std::size_t unit = 1) {
  return find_thresholds({.unit = unit, .step = std::lcm(unit, world), .max_count = 1 << 22},
                         [&](std::size_t count) {
                           EXPECT_EQ(count % unit, 0);
                           Pattern pattern;
                           pattern.add(uses(count).first, 0, uses(count).second);
                           return std::optional(pattern);
                         });
}

TEST(Thresholds, AreFoundToTheElementInEveryWorld) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const std::size_t world = 2 + random.up_to(15);
    const std::size_t first = 4 * world + random.up_to(std::size_t{1} << random.up_to(18));
    const std::size_t second = first + 3 * world + random.up_to(first);
    // A remainder takes a message of its own, which is no threshold.
    const auto uses = [&](std::size_t count) {
      return std::pair(count < first    ? "a"
                       : count < second ? "b"
                                        : "c",
                       count % world == 0 ? 1 : 2);
    };
    EXPECT_THAT(thresholds_of(world, uses), ElementsAre(first, second)) << world;
  }
}

TEST(Thresholds, OfAPipelineAreItsFirstSegmentsAndDoNotHideALaterSwitch) {
  const auto uses = [](std::size_t count) {
    return count < 3'000'001 ? std::pair("send", (count + 999) / 1000)
                             : std::pair("bcast", std::size_t{1});
  };
  EXPECT_THAT(thresholds_of(3, uses), ElementsAre(1001, 2001, 3'000'001));
}

TEST(Thresholds, KeepToTheCountsThatTheTargetTakes) {
  const auto uses = [](std::size_t count) { return std::pair(count < 1001 ? "a" : "b", 1); };
  EXPECT_THAT(thresholds_of(3, uses, 8), ElementsAre(1008));
}

TEST(Thresholds, AreNotMadeUpForAPatternThatComesAndGoes) {
  EXPECT_THAT(thresholds_of(3, [](std::size_t) { return std::pair("a", 1); }), IsEmpty());
  EXPECT_THAT(thresholds_of(3, [](std::size_t count) { return std::pair("a", 1 + count % 2); }),
              IsEmpty());
  std::size_t calls = 0;
  EXPECT_THAT(thresholds_of(3, [&](std::size_t) { return std::pair("a", ++calls / 2); }),
              IsEmpty());
}

TEST(Thresholds, ARoundOneTakesFewCalls) {
  std::size_t calls = 0;
  const auto found = bisect(3 << 20, 6 << 20, 3, {}, [&](std::size_t count) {
    ++calls;
    return std::optional(count > 4 << 20);
  });
  EXPECT_EQ(found, (4 << 20) + 2);
  EXPECT_LE(calls, 3);
}

}  // namespace
}  // namespace lockstep
