// Compares the trainers with PyTorch's results, which are stored in data/.

#include <gmock/gmock.h>

#include "trainers/files/job_file.hpp"
#include "trainers/files/safetensors.hpp"
#include "trainers/model/single_process.hpp"
#include "trainers/tests/training.hpp"

namespace lockstep {
namespace {

constexpr double tolerance = 1e-10;

class ReferenceJob : public testing::TestWithParam<std::string> {
 protected:
  ReferenceJob() {
    const std::string folder = reference_data + GetParam();
    job = read_job(folder + "/job.json");
    for (const JsonField& loss : JsonField::read(folder + "/expected.json")["loss"].items())
      losses.push_back(loss.number(0, 100));
    const TensorFile file = TensorFile::read(folder + "/expected.safetensors");
    for (const Parameter& parameter : Model(job.model).parameters) {
      for (const double value : file.numbers(parameter.name, parameter.shape))
        weights.push_back(value);
    }
  }

  Job job;
  std::vector<double> losses;
  std::vector<double> weights;
};

TEST_P(ReferenceJob, IsReproducedInOneProcess) {
  SingleProcess process(job, initial_state(job));
  for (std::size_t step = 0; step < losses.size(); ++step)
    EXPECT_NEAR(process.step(job.batches[step]), losses[step], tolerance);
  EXPECT_LT(largest_difference(process.weights(), weights), tolerance);
}

TEST_P(ReferenceJob, IsReproducedUnderEveryStrategyAndWorld) {
  for (const Strategy strategy : every<Strategy>()) {
    for (int world = 1; world <= 8; ++world) {
      for (const Settings& settings : {Settings{strategy}, Settings{strategy, 3, 300}}) {
        SCOPED_TRACE(name_of(strategy) + " on " + std::to_string(world) + " x " +
                     std::to_string(settings.accumulate));
        const Reports reports = train_on_ring(job, settings, world);
        std::vector<double> seen;
        for (const StepReport& report : reports.back()) seen.push_back(report.loss);
        EXPECT_LT(largest_difference(seen, losses), tolerance);
        const auto ours = whole(reports, losses.size() - 1, &StepReport::weights);
        EXPECT_LT(largest_difference(ours, weights), tolerance);
        if (settings.shards_weights()) continue;
        for (const auto& rank : reports)
          EXPECT_EQ(whole({rank}, losses.size() - 1, &StepReport::weights), ours);
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(PyTorch, ReferenceJob,
                         testing::Values("textbook-one-step", "textbook-100-steps",
                                         "logistic-ragged", "adamw-clip-warmup", "tokens-padded"));

Rows numbers(const JsonField& list) {
  Rows values;
  for (const JsonField& item : list.items()) values.push_back(item.whole(0, SIZE_MAX));
  return values;
}

TEST(PyTorch, SamplerGivesDistributedSamplersIndices) {
  for (const JsonField& entry : JsonField::read(reference_data + "sampler.json").items()) {
    const int ranks = entry["ranks"].integer(1, 8);
    const Sampler sampler(
        {.remainder = entry["drop_last"].boolean() ? Remainder::drop_last : Remainder::pad,
         .shuffle = false},
        entry["rows"].whole(1, 100), ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      EXPECT_EQ(sampler.indices(0, rank),
                numbers(entry["indices"].at(static_cast<std::size_t>(rank))));
    }
  }
}

TEST(PyTorch, BucketsAreThoseOfDdpForGpt2) {
  const JsonField file = JsonField::read(reference_data + "buckets.json");
  Rows bytes = numbers(file["elements_in_ready_order"]);
  for (std::size_t& size : bytes) size *= sizeof(float);
  for (const JsonField& entry : file["cases"].items()) {
    std::vector<Rows> expected;
    for (const JsonField& bucket : entry["buckets"].items()) expected.push_back(numbers(bucket));
    EXPECT_EQ(assign_buckets(bytes, entry["first_bucket_bytes"].whole(1, SIZE_MAX),
                             entry["bucket_bytes"].whole(1, SIZE_MAX)),
              expected);
  }
}

}  // namespace
}  // namespace lockstep
