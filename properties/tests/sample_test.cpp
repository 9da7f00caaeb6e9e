#include "properties/cases/sample.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "properties/cases/case_file.hpp"
#include "properties/cases/limits.hpp"
#include "properties/cases/view_cases.hpp"

namespace lockstep {
namespace {

std::set<Stage> stages_of(const std::vector<PlannedCase>& cases) {
  std::set<Stage> stages;
  for (const PlannedCase& one : cases) stages.insert(one.stage);
  return stages;
}

TEST(Sample, KeepsToItsWorkAndHasEveryStage) {
  const Scope scope;
  const Capabilities capabilities{.splits = true};
  const std::vector<PlannedCase> all = sweep(SupportedCases(scope, capabilities, 2));
  const std::vector<PlannedCase> sample = sample_of(all, 2, 1);
  double work = 0;
  for (const PlannedCase& one : sample) work += slow_work_of(one.tried);
  EXPECT_NEAR(work, 2, 0.1);
  EXPECT_EQ(stages_of(sample), stages_of(all));
  EXPECT_EQ(sample_of(all, 1e9, 1).size(), all.size());
}

TEST(Sample, TriesEveryCountBeforeItRepeatsOne) {
  std::vector<PlannedCase> all;
  for (std::size_t i = 0; i < 100; ++i) all.push_back({Stage::sizes, {2, {{.count = i % 10}}}});
  std::set<std::size_t> counts;
  const auto sample = sample_of(all, 10.5 * slow_work_of(all[0].tried), 1);
  for (const PlannedCase& one : sample) counts.insert(one.tried.calls[0].count);
  EXPECT_EQ(sample.size(), 10);
  EXPECT_EQ(counts.size(), 10);
}

// No probes run in a far world or a layout of nodes, so these are its only cases of most types.
TEST(LightSweep, GivesEachOfItsEightReductionsAnExactCase) {
  const Scope scope;
  const Capabilities capabilities;
  for (std::uint64_t variant = 0; variant < 8; ++variant) {
    int exact = 0;
    for (const auto& [stage, tried] : light_sweep(SupportedCases(scope, capabilities, 9), variant))
      if (stage == Stage::types && tried.calls[0].family == Family::exact) ++exact;
    EXPECT_EQ(exact, 8) << "variant " << variant;
  }
}

TEST(ViewCases, GoOnlyToTargetsThatTakeThemAndSurviveTheirFile) {
  const Scope scope;
  const Capabilities plain;
  const Capabilities both{.exchanges_in_place = true, .strided_views = true, .gradient_hook = true};
  EXPECT_TRUE(view_cases(SupportedCases(scope, plain, 3)).empty());
  const std::vector<PlannedCase> cases = view_cases(SupportedCases(scope, both, 3));
  EXPECT_EQ(stages_of(cases), (std::set{Stage::views, Stage::buckets}));
  for (const auto& [stage, tried] : cases) {
    EXPECT_TRUE(is_within_limits(tried, both));
    EXPECT_FALSE(is_within_limits(tried, plain));
    EXPECT_TRUE(stage != Stage::buckets || tried.calls[0].collective == Collective::all_reduce);
    EXPECT_EQ(case_from_json(JsonField::parse(case_to_json(tried).dump(), "case")), tried);
  }
}

}  // namespace
}  // namespace lockstep
