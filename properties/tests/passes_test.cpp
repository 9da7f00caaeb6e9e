#include "properties/cases/passes.hpp"

#include <gmock/gmock.h>

#include "properties/observe/growth_watch.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSupersetOf;

/// Writes each pass as its layout, or as its world if it has none.
std::vector<std::string> pass_names(const Scope& scope, bool asks_for_nodes, bool is_mpi = true) {
  std::vector<std::string> names;
  for (const CheckPass& pass : passes_of(scope, {.mpi_interface = is_mpi}, asks_for_nodes))
    names.push_back(pass.nodes.empty() ? std::to_string(pass.world) : spelling_of(pass.nodes));
  return names;
}

TEST(Nodes, DealTheRanksInBlocksOrInTurn) {
  EXPECT_THAT(parse_nodes("2, 1,2").of_ranks(), ElementsAre(0, 0, 1, 2, 2));
  EXPECT_THAT(parse_nodes("3,1,2:cyclic").of_ranks(), ElementsAre(0, 1, 2, 0, 2, 0));
  for (const char* bad :
       {"", "4,,4", "0,2", "-1", "2x2", "4,4:block", ":cyclic", "512,1", "99999999999"})
    EXPECT_THROW(parse_nodes(bad), UsageError) << bad;
}

TEST(Nodes, EveryLayoutHoldsItsWorldAndIsSpelledAsItIsRead) {
  for (int world = 2; world <= 64; ++world) {
    EXPECT_FALSE(layouts_of(world).empty());
    for (const Nodes& nodes : layouts_of(world)) {
      EXPECT_EQ(nodes.ranks(), world);
      EXPECT_EQ(parse_nodes(spelling_of(nodes)), nodes);
    }
  }
}

TEST(Passes, AreSpentOnLayoutsOnlyForATargetThatAsks) {
  const Scope scope{.far_worlds = true};
  EXPECT_THAT(pass_names(scope, false),
              ElementsAre("1", "2", "3", "4", "5", "6", "7", "8", "9", "12", "16", "17"));
  EXPECT_EQ(pass_names(scope, false, false).size(), 8) << "far worlds are for targets on MPI";
  EXPECT_THAT(pass_names(scope, true),
              IsSupersetOf({"1,1,1", "2,2", "2,2:cyclic", "3,1", "1,3", "3,1:cyclic", "3,3,3"}));
  EXPECT_THAT(pass_names({.worlds = {4}, .pretends_nodes = false}, true), ElementsAre("4"));
  EXPECT_THAT(pass_names({.worlds = {10}, .nodes = {parse_nodes("4,4,2")}}, false),
              ElementsAre("4,4,2"));
}

TEST(GrowthWatch, WarnsOnlyOfWhatGrowsWithEveryCall) {
  GrowthWatch watch;
  for (std::size_t call = 0; call < min_calls_to_show_a_leak; ++call) {
    EXPECT_THAT(watch.leaks(), IsEmpty());
    std::vector<Growth> growth{{"datatype", 2}};
    if (call != 30) growth.push_back({"byte", 100});
    watch.add(call, growth);
  }
  ASSERT_EQ(watch.leaks().size(), 1);
  EXPECT_THAT(watch.leaks()[0].message, testing::StartsWith("leaked 128 datatypes in 64 calls"));
}

}  // namespace
}  // namespace lockstep
