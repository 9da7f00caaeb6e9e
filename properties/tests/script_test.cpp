// The judges of training scripts, on records that are made up here. The tests under PyTorch are in
// harness/python/tests.

#include <gmock/gmock.h>

#include "collectives/support/random.hpp"
#include "properties/scripts/fit.hpp"
#include "properties/scripts/script_judge.hpp"

namespace lockstep::script {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t made_up_steps = 8;

Vector noise(std::uint64_t seed, std::size_t size) {
  Random random(seed, size);
  Vector values(size);
  for (double& value : values) value = random.between(-1000, 1000) / 1000.0;
  return values;
}

Gradient mix(const Gradient& a, double weight_a, const Gradient& b, double weight_b) {
  Gradient sum(a.size());
  for (std::size_t i = 0; i < a.size(); ++i) {
    add_scaled(sum[i], weight_a, a[i]);
    add_scaled(sum[i], weight_b, b[i]);
  }
  return sum;
}

/// Two ranks with 3 rows and 1 row, and the one process, which weighs them by their rows.
class Script : public testing::Test {
 protected:
  void train(double weight_0, double weight_1) {
    const Record empty{.state = Record::State::stopped,
                       .parameters = {{"weight", 40, 40}, {"bias", 4, 4}}};
    run = {{empty, empty}};
    one = empty;
    for (std::size_t step = 0; step < made_up_steps; ++step) {
      const auto local = [&](std::size_t rank) {
        // The bias's gradient is small, so that a fault in it hardly shows in the whole.
        Gradient gradient{noise(2 * step + rank, 40), {}};
        add_scaled(gradient[1], 1e-4, noise(2 * step + rank, 4));
        return gradient;
      };
      const Gradient right = mix(local(0), 0.75, local(1), 0.25);
      const Gradient reduced = mix(local(0), weight_0, local(1), weight_1);
      add_step(run.ranks[0], 3, local(0), reduced);
      add_step(run.ranks[1], 1, local(1), reduced);
      add_step(one, 4, right, right);
    }
  }

  static void add_step(Record& record, std::size_t rows, const Gradient& local,
                       const Gradient& reduced) {
    const std::size_t calls = record.calls.size();
    const std::string weights = std::to_string(calls);
    record.calls.push_back({.name = "all_reduce",
                            .op = "SUM",
                            .members = {0, 1},
                            .elements = 44,
                            .dtype = "float32",
                            .in_backward = true,
                            .steps_begun = calls + 1});
    const MicroBatch pass{.calls_before = calls, .local = local, .rows = rows, .epoch = "first"};
    record.steps.push_back(
        {{weights, weights}, calls, {pass}, {}, Update{{}, calls + 1, reduced, {true, true}}});
  }

  /// Moves the one process's gradient in that step, as a ReLU that tips over would.
  void tip(std::size_t step) {
    Step& own = one.steps[step];
    add_scaled(own.update->gradient[0], 0.02, noise(99, 40));
    own.micro_batches[0].local = own.update->gradient;
  }

  Verdict judge() const {
    return judge_script(run, 1, [&](const Order&) { return one; });
  }

  std::vector<Mistake> mistakes() const {
    std::vector<Mistake> all;
    for (const Check& check : judge().checks) std::ranges::copy(check.mistakes, back_inserter(all));
    return all;
  }

  std::vector<Cause> causes() const {
    std::vector<Cause> all;
    for (const Mistake& mistake : mistakes()) all.push_back(mistake.symptom.cause);
    return all;
  }

  RanksRun run;
  Record one;
};

TEST_F(Script, RightWeightsPass) {
  train(0.75, 0.25);
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_EQ(judge().why_no_gradient, "");
}

TEST_F(Script, AWrongWeightingIsNamedWithItsWeights) {
  train(0.5, 0.5);
  ASSERT_THAT(causes(), ElementsAre(Cause::plain_mean));
  EXPECT_THAT(mistakes()[0].right_weights,
              ElementsAre(DoubleNear(0.75, 1e-6), DoubleNear(0.25, 1e-6)));
  train(0.7505, 0.2495);
  EXPECT_THAT(causes(), ElementsAre(Cause::wrong_shard_weights));
  train(1.5, 0.5);
  EXPECT_THAT(causes(), ElementsAre(Cause::missing_world_scale));
  train(0.375, 0.125);
  EXPECT_THAT(causes(), ElementsAre(Cause::divided_twice));
}

TEST_F(Script, ASmallParameterIsJudgedByItself) {
  train(0.75, 0.25);
  for (Record& rank : run.ranks) rank.steps[3].update->gradient[1] = Vector(4);
  ASSERT_THAT(causes(), ElementsAre(Cause::wrong_gradient));
  EXPECT_EQ(mistakes()[0].parameter, "bias");
  EXPECT_EQ(mistakes()[0].step, 3);
}

TEST_F(Script, AnErrorWithNoShapeIsNeitherBlamedNorPassed) {
  train(0.75, 0.25);
  tip(2);
  EXPECT_THAT(judge().checks[1].detail, HasSubstr("in 7 of 8 steps"));
  tip(4);
  tip(5);
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_THAT(judge().why_no_gradient, HasSubstr("neither a scale nor a weighting"));
}

TEST_F(Script, OneProcessThatLacksARanksRowsIsNoReference) {
  train(0.5, 0.5);
  for (std::size_t step = 0; step < made_up_steps; ++step) {
    const Gradient& first = run.ranks[0].steps[step].micro_batches[0].local;
    one.steps[step].update->gradient = one.steps[step].micro_batches[0].local = first;
  }
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_NE(judge().why_no_gradient, "");
}

TEST_F(Script, ACallThatAFinishedRankNeverMakesIsAHang) {
  train(0.75, 0.25);
  run.ranks[0].calls.push_back({.name = "barrier", .members = {0, 1}});
  run.ranks[0].state = Record::State::running;
  EXPECT_THAT(causes(), IsEmpty()) << "rank 1 was only stopped";
  run.ranks[1].state = Record::State::finished;
  EXPECT_THAT(causes(), ElementsAre(Cause::hang));
  run.ranks[1].state = Record::State::failed;
  EXPECT_THAT(causes(), IsEmpty());
  EXPECT_THAT(judge().failure, HasSubstr("failed on rank 1"));
}

TEST_F(Script, OnlyReductionsAreHeldToOneLine) {
  train(0.75, 0.25);
  const auto call_from_two_lines = [&](const char* name, const char* op) {
    for (const int rank : {0, 1}) {
      const Lines at{{"train.py", 10 + rank, rank == 0 ? "f(loss)" : "f(accuracy)"}};
      run.ranks[static_cast<std::size_t>(rank)].calls.push_back(
          {.name = name, .op = op, .members = {0, 1}, .at = at, .by_user = true});
    }
  };
  call_from_two_lines("broadcast", "");
  EXPECT_THAT(causes(), IsEmpty());
  call_from_two_lines("all_reduce", "SUM");
  EXPECT_THAT(causes(), ElementsAre(Cause::collectives_differ));
}

TEST_F(Script, VariablesThatAreReducedInAnotherOrderAreFound) {
  train(0.75, 0.25);
  const auto reduce = [&](std::size_t rank, const char* variable) {
    run.ranks[rank].calls.push_back(
        {.name = "all_reduce", .op = "SUM", .members = {0, 1}, .variables = {"t", variable}});
  };
  reduce(0, "loss");
  reduce(1, "count");
  EXPECT_THAT(causes(), IsEmpty()) << "so far they may be two names for one thing";
  reduce(0, "count");
  reduce(1, "loss");
  EXPECT_THAT(causes(), ElementsAre(Cause::collectives_differ));
}

TEST_F(Script, ARankWithNothingToLearnFromShowsAMeanOfMeansAndNoScale) {
  train(0.5, 0.5);
  for (std::size_t step = 0; step < made_up_steps; ++step) {
    const Gradient first = run.ranks[0].steps[step].micro_batches[0].local;
    run.ranks[1].steps[step].micro_batches[0].local = mix(first, 0, first, 0);
    for (Record& rank : run.ranks) rank.steps[step].update->gradient = mix(first, 0.5, first, 0);
    one.steps[step].update->gradient = one.steps[step].micro_batches[0].local = first;
  }
  ASSERT_THAT(causes(), ElementsAre(Cause::plain_mean));
  EXPECT_THAT(mistakes()[0].right_weights, ElementsAre(DoubleNear(1, 1e-6), 0));
}

TEST_F(Script, PaddingIsNoDuplicate) {
  const auto draw = [&](std::size_t size, std::int64_t last) {
    train(0.75, 0.25);
    for (const std::int64_t rank : {0, 1}) {
      Epoch epoch{.key = "first", .size = size, .batches = 3};
      for (const std::int64_t index : {rank, 2 + rank, rank == 0 ? 4 : last})
        epoch.draws.push_back({{index}, {std::to_string(index)}});
      run.ranks[static_cast<std::size_t>(rank)].epochs = {epoch};
    }
  };
  draw(5, 0);
  EXPECT_THAT(causes(), IsEmpty());
  draw(6, 0);
  EXPECT_THAT(causes(), ElementsAre(Cause::duplicate_samples));
}

TEST(ScriptFit, VectorsThatAreTooShortProveNothing) {
  EXPECT_FALSE(fit_weights({1, 2}, {{1, 0}, {0, 1}}, 1e-6));
  EXPECT_FALSE(fit_weights({1, 2, 4}, {{1, 0, 1}, {0, 1, 1}}, 1e-6));
  EXPECT_TRUE(fit_weights({1, 2, 3}, {{1, 0, 1}, {0, 1, 1}}, 1e-6));
}

}  // namespace
}  // namespace lockstep::script
