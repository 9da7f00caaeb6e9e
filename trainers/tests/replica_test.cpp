#include <gmock/gmock.h>

#include <future>
#include <numeric>

#include "trainers/files/job_file.hpp"
#include "trainers/model/single_process.hpp"
#include "trainers/model/synthetic.hpp"
#include "trainers/tests/training.hpp"

namespace lockstep {
namespace {

double gradient_error(const Settings& settings) {
  const Job job = read_job(reference_data + "textbook-one-step");
  const auto wanted =
      SingleProcess(job, initial_state(job)).gradient(job.batches[0], 1.0 / 64).values;
  return largest_difference(whole(train_on_ring(job, settings, 4), 0, &StepReport::gradient),
                            wanted);
}

TEST(Textbook, UnequalShardsNeedWeightingBySize) {
  EXPECT_LT(gradient_error({}), 1e-15);
  EXPECT_LT(gradient_error({.shards = {10, 14, 20, 20}}), 1e-15);
  EXPECT_LT(gradient_error({.shards = {0, 64, 0, 0}}), 1e-15);
  EXPECT_LT(gradient_error({.weighting = Weighting::plain}), 1e-15);
  EXPECT_NEAR(gradient_error({.weighting = Weighting::plain, .shards = {10, 14, 20, 20}}), 0.122,
              0.0005);
}

/// A job with eight layers of 8 x 8 + 8 parameters, so that every bucket divides among 4 ranks.
Job evenly_divisible_job(DType dtype = DType::f64) {
  return SyntheticJob{.dtype = dtype,
                      .model = {.widths = Rows(9, 8)},
                      .optimizer = {.kind = OptimizerKind::adam},
                      .sampler = {.batch = 16},
                      .rows = 32}
      .build();
}
constexpr std::size_t parameters = 8 * 72;
constexpr std::size_t one_pass = parameters * 3 / 4;

TEST(Traffic, FollowsEachStrategysFormula) {
  for (const std::size_t k : {1U, 4U}) {
    const auto sent = [&](Strategy strategy) {
      return train_on_ring(evenly_divisible_job(), {strategy, k}, 4)[2][1].payload.sent_elements;
    };
    EXPECT_EQ(sent(Strategy::ddp), 2 * one_pass);
    EXPECT_EQ(sent(Strategy::zero1), 2 * one_pass);
    EXPECT_EQ(sent(Strategy::zero2), (k + 1) * one_pass);
    EXPECT_EQ(sent(Strategy::fsdp), 3 * k * one_pass);
  }
}

TEST(Traffic, IsTwoBytesAnElementInMixedPrecision) {
  const StepReport report = train_on_ring(evenly_divisible_job(DType::bf16), {}, 4)[0][0];
  EXPECT_EQ(report.payload.sent_bytes, 2 * one_pass * 2);
  EXPECT_EQ(report.peak_weight_bytes, parameters * sizeof(float));
}

TEST(Memory, ShrinksWithEachStrategy) {
  const auto report = [](Strategy strategy) {
    return train_on_ring(evenly_divisible_job(), {strategy}, 4)[1][1];
  };
  constexpr std::size_t all = parameters * sizeof(double);
  EXPECT_EQ(report(Strategy::ddp).resting_bytes, 4 * all);
  EXPECT_EQ(report(Strategy::zero1).resting_bytes, 2 * all + 2 * all / 4);
  EXPECT_EQ(report(Strategy::zero2).resting_bytes, all + 3 * all / 4);
  EXPECT_EQ(report(Strategy::fsdp).resting_bytes, all);
  EXPECT_EQ(report(Strategy::fsdp).peak_weight_bytes, all / 4 + all / 8)
      << "its shards and one layer";
}

/// A communicator of one rank, in which the first bucket cannot finish until the last has started.
class Gate final : public Communicator {
 public:
  Gate() : Communicator(0, 1) {}
  const Capabilities& capabilities() const override { return capabilities_; }

  std::promise<void> last_started;
  std::promise<void> first_running;
  std::vector<std::size_t> counts;
  bool overlapped = false;

 private:
  Completion execute(const Operation& operation) override {
    if (operation.collective != Collective::all_reduce || operation.count < 72) return {};
    counts.push_back(operation.count);
    if (counts.size() == 1) {
      first_running.set_value();
      overlapped =
          last_started.get_future().wait_for(std::chrono::seconds(60)) == std::future_status::ready;
    }
    return {};
  }
  Capabilities capabilities_;
};

TEST(Buckets, AreReducedDuringTheBackwardPass) {
  struct Watched : Replica {
    using Replica::Replica;
    void start_reduction(Bucket& bucket) override {
      if (&bucket == &buckets_.back()) gate->last_started.set_value();
      Replica::start_reduction(bucket);
      if (&bucket == &buckets_.front()) gate->first_running.get_future().wait();
    }
    Gate* gate = nullptr;
  };
  const Job job = evenly_divisible_job();
  const Settings settings{.bucket_bytes = 3 * 72 * sizeof(double)};
  Gate gate;
  const auto device = make_host_device();
  Watched replica(job, settings, gate, *device);
  replica.gate = &gate;
  replica.load(initial_state(job));
  EXPECT_EQ(replica.step().overlapped_buckets, 2);
  EXPECT_TRUE(gate.overlapped);
  EXPECT_THAT(gate.counts, testing::ElementsAre(3 * 72, 3 * 72, 2 * 72));
}

TEST(Buckets, StartWithOneMebibyteFromTheLastLayer) {
  const Job job{.dtype = DType::f32, .model = {.widths = Rows(41, 512)}};
  const Model model(job.model);
  const auto buckets = lay_out_buckets(job, model, {}, 2);
  ASSERT_EQ(buckets.size(), 3);
  EXPECT_EQ(model.parameters[buckets[0].first_parameter].name, "layers.39.weight");
  EXPECT_EQ(buckets[1].count, 25 * (512 * 512 + 512));
}

TEST(UnusedParameters, KeepTheirWeightsOnlyIfNoRankUsesThem) {
  Job job = SyntheticJob{.model = {.kind = ModelKind::routed_mlp, .widths = {2, 2}},
                         .optimizer = {.kind = OptimizerKind::adamw, .weight_decay = 0.5},
                         .rows = 3}
                .build();
  job.data.inputs = {-1, 1, -1, 1, 1, 1};  // Only the last row is routed.
  job.sampler.reset();
  job.batches = {{0, 1}, {0, 2}};
  for (const Strategy strategy : every<Strategy>()) {
    const Reports reports = train_on_ring(job, {strategy}, 2);
    EXPECT_EQ(whole(reports, 0, &StepReport::weights)[0], job.weights[0]);
    EXPECT_NE(whole(reports, 1, &StepReport::weights)[0], job.weights[0]);
    EXPECT_THAT(reports[0][1].updates, testing::ElementsAre(1, 1, 2, 2));
  }
}

TEST(Sampler, InExactModeUsesEachRowOnceAnEpochInANewOrder) {
  const Job job = SyntheticJob{.sampler = {.batch = 8, .epochs = 2}, .rows = 19}.build();
  const Settings settings{.run_out = {1, 99, 4}};
  const BatchPlan plan(job, settings, 3);
  ASSERT_EQ(plan.steps(), 6);
  Rows all(19);
  std::iota(all.begin(), all.end(), 0);
  for (std::size_t epoch = 0; epoch < 2; ++epoch) {
    Rows used;
    for (std::size_t step = 3 * epoch; step < 3 * epoch + 3; ++step) {
      for (int rank = 0; rank < 3; ++rank) {
        for (const std::size_t row : plan.shard(step, rank)) used.push_back(row);
      }
    }
    EXPECT_THAT(used, testing::UnorderedElementsAreArray(all));
  }
  EXPECT_NE(plan.batch(0), plan.batch(3));
  EXPECT_THAT(plan.shard(1, 0), testing::IsEmpty());
  EXPECT_EQ(plan.shard(4, 1), plan.batch(4));
}

TEST(Sampler, GivesEachRankItsOwnIndicesThroughThePlan) {
  const Job job =
      SyntheticJob{.sampler = {.batch = 5, .remainder = Remainder::pad}, .rows = 10}.build();
  const Settings settings;
  const BatchPlan plan(job, settings, 4);
  Rows used;
  for (std::size_t step = 0; step < plan.steps(); ++step) {
    for (const std::size_t row : plan.shard(step, 2)) used.push_back(row);
  }
  EXPECT_EQ(used, Sampler(*job.sampler, 10, 4).indices(0, 2));
}

}  // namespace
}  // namespace lockstep
