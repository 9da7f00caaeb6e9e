// How a check plans, shrinks and counts calls in CUDA graphs. The targets here run on the host and
// only look at each operation's `GraphStep`, so nothing is really captured.

#include <gmock/gmock.h>

#include "properties/check.hpp"
#include "properties/observe/thread_runner.hpp"

namespace lockstep {
namespace {

/// Passes operations on, except that it drops those with one `GraphStep`.
class StepDropper final : public Communicator {
 public:
  StepDropper(Communicator& sound, std::optional<GraphStep> dropped)
      : Communicator(sound.rank(), sound.world()), sound_(sound), dropped_(dropped) {}

  const Capabilities& capabilities() const override { return capabilities_; }

 private:
  Completion execute(const Operation& operation) override {
    return operation.graph == dropped_ ? Completion{} : sound_.run(operation);
  }

  Communicator& sound_;
  std::optional<GraphStep> dropped_;
  Capabilities capabilities_{.types = {{DType::f32}}, .ops = {Op::sum}};
};

class GraphRunner final : public Runner {
 public:
  GraphRunner(int max_capturing_world, std::optional<GraphStep> dropped)
      : max_capturing_world_(max_capturing_world),
        threads_(ring_algorithm(), [dropped](Communicator& sound) {
          return std::make_unique<StepDropper>(sound, dropped);
        }) {}

  const Capabilities& capabilities() const override { return threads_.capabilities(); }
  bool captures_graphs(int ranks) const override { return ranks <= max_capturing_world_; }
  Outcome run(const Case& tried, const RunOptions& options) override {
    EXPECT_TRUE(!tried.has_graph() || captures_graphs(tried.ranks));
    return threads_.run(tried, options);
  }
  Outcome train(int ranks, const TrainingRun& run, const StepListener& listener,
                const RunOptions& options) override {
    return threads_.train(ranks, run, listener, options);
  }
  void discard() override { threads_.discard(); }

 private:
  int max_capturing_world_;
  ThreadRunner threads_;
};

TEST(Graphs, AFaultInReplaysIsShrunkToOneReplay) {
  GraphRunner runner(2, GraphStep::replay);
  CheckReport report;
  check(runner,
        {.worlds = {2, 3}, .collectives = {Collective::all_reduce}, .graphs = true, .cases = 200},
        report);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_EQ(describe(report.findings[0].tried),
            std::vector<std::string>{
                "all_reduce  f32 sum  2 ranks  1 element  out of place  3 times  in a CUDA graph"});
}

TEST(Graphs, AFaultThatNeedsNoGraphLosesItInShrinking) {
  GraphRunner runner(2, GraphStep::none);
  CheckReport report;
  check(runner, {.worlds = {2}, .graphs = true, .cases = 1}, report);
  EXPECT_EQ(report.coverage.stages[Stage::graphs], 1);
  ASSERT_EQ(report.findings.size(), 1);
  EXPECT_FALSE(report.findings[0].tried.has_graph());
}

TEST(Graphs, OneMustBeJudgedOnSeveralRanks) {
  const Scope scope{.worlds = {1, 2}, .graphs = true, .cases = 30};
  for (const int max_capturing_world : {1, 2}) {
    GraphRunner runner(max_capturing_world, std::nullopt);
    CheckReport report;
    check(runner, scope, report);
    EXPECT_THAT(report.findings, testing::IsEmpty());
    EXPECT_EQ(contains(report.unjudged(scope), std::string("--graphs")), max_capturing_world == 1);
  }
}

}  // namespace
}  // namespace lockstep
