// How a verdict takes in what simulated GPUs report, and how sizes are read from their launches.

#include <gmock/gmock.h>

#include "properties/cases/size_ladder.hpp"
#include "properties/judges/simulation_judge.hpp"

namespace lockstep {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;

Outcome outcome_with(std::vector<sim::Incident> incidents) {
  return {.ranks = {Observation{.simulation = {.incidents = std::move(incidents)}}}};
}

const sim::Incident idle_race{.message = "idle", .site = "a"};
const sim::Incident harmful_race{.message = "harmful", .site = "b", .took_effect = true};

TEST(SimulationJudge, RacesInARunThatPassesAreOneWarning) {
  Verdict verdict;
  judge_simulation(outcome_with({idle_race, harmful_race, idle_race}), {}, verdict);
  ASSERT_EQ(verdict.symptoms.size(), 1);
  EXPECT_TRUE(is_harmless_incident(verdict.symptoms[0]));
  EXPECT_EQ(verdict.symptoms[0].message, "harmful");
  EXPECT_THAT(verdict.symptoms[0].notes, ElementsAre(EndsWith("idle")));
}

TEST(SimulationJudge, OnlyARaceThatTookEffectIsGivenAsTheCause) {
  const auto notes_on = [](Cause cause, std::vector<sim::Incident> incidents) {
    Verdict verdict{.symptoms = {{.cause = cause}}};
    judge_simulation(outcome_with(std::move(incidents)), {}, verdict);
    EXPECT_EQ(verdict.symptoms.size(), 1);
    return verdict.symptoms[0].notes;
  };
  EXPECT_THAT(notes_on(Cause::wrong_value, {idle_race, harmful_race}),
              ElementsAre("this took effect in the run: harmful"));
  EXPECT_THAT(notes_on(Cause::wrong_value, {idle_race}), ElementsAre(HasSubstr("may be")));
  EXPECT_THAT(notes_on(Cause::out_of_bounds, {idle_race}), ElementsAre());
}

TEST(SimulationJudge, WithoutAnAssumptionOnlyAFailureCountsAndOnlyAsAWarning) {
  const auto dropped = sim::Assumption::warps_stay_converged;
  Verdict passed;
  judge_simulation(outcome_with({harmful_race}), dropped, passed);
  EXPECT_TRUE(passed.symptoms.empty());

  Verdict failed{.symptoms = {{.cause = Cause::deadlock, .needs_restart = true}}};
  judge_simulation(outcome_with({}), dropped, failed);
  ASSERT_EQ(failed.symptoms.size(), 1);
  EXPECT_FALSE(failed.symptoms[0].is_violation());
  EXPECT_THAT(failed.symptoms[0].message, HasSubstr("assumption 4"));
  EXPECT_TRUE(failed.needs_restart());
}

TEST(SizeLadder, FindsWhereTheKernelChangesAndWhereTheGridIsOutgrown) {
  SizeLadder ladder;
  ladder.add(1000, 1, {{"small", 1, 64}});
  ladder.add(4000, 2, {{"small", 2, 64}});
  ladder.add(8000, 3, {{"small", 2, 64}});
  ladder.add(16'000, 5, {{"large", 8, 64}});
  ASSERT_EQ(ladder.kernel_changes().size(), 1);
  EXPECT_EQ(ladder.kernel_changes()[0].bytes, 16'000);
  EXPECT_EQ(ladder.bytes_beyond_grid(), 8000);
  EXPECT_EQ(ladder.bytes_for(2.5), 4000);
  EXPECT_EQ(ladder.work_for(32'000), 9);
}

}  // namespace
}  // namespace lockstep
