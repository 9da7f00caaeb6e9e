#include <gtest/gtest.h>

#include <numeric>

#include "collectives/support/random.hpp"
#include "trainers/devices/portable_math.hpp"
#include "trainers/model/single_process.hpp"
#include "trainers/model/synthetic.hpp"
#include "trainers/tests/training.hpp"

namespace lockstep {
namespace {

void expect_gradient_of_finite_differences(const ModelSpec& model) {
  const Job job = SyntheticJob{.model = model, .rows = 6, .positions = 4, .seed = 5}.build();
  const Rows rows{0, 1, 2, 3, 4, 5};
  SingleProcess process(job, initial_state(job));
  const double scale = mean_scale(static_cast<double>(job.terms(rows)));
  const Gradient gradient = process.gradient(rows, scale);
  ASSERT_GT(norm_of(gradient.values), 1e-3);

  // The error of a central difference is about h^2 + 1e-16 / h.
  constexpr double h = 1e-6;
  for (std::size_t i = 0; i < job.weights.size(); ++i) {
    const auto loss_at = [&](double offset) {
      std::vector<double> weights = job.weights;
      weights[i] += offset;
      process.set_weights(weights);
      return process.gradient(rows, scale).loss;
    };
    EXPECT_NEAR((loss_at(h) - loss_at(-h)) / (2 * h), gradient.values[i], 1e-8)
        << Model(model).parameter_at(i).name;
  }
}

TEST(Models, AgreeWithFiniteDifferences) {
  for (const ModelKind kind : every<ModelKind>()) {
    for (const Activation activation : every<Activation>()) {
      for (const Loss loss : every<Loss>()) {
        for (const Rows& widths : {Rows{3, 2}, Rows{3, 5, 4, 3}}) {
          SCOPED_TRACE(name_of(kind) + " " + name_of(activation) + " " + name_of(loss));
          expect_gradient_of_finite_differences({kind, widths, activation, loss, 5});
        }
      }
    }
  }
  expect_gradient_of_finite_differences(
      {ModelKind::token_mlp, {3, 4}, Activation::tanh, Loss::cross_entropy, 5, Average::examples});
}

TEST(Models, AverageOverExamplesWeightsAllSequencesEqually) {
  Job job =
      SyntheticJob{
          .model = {ModelKind::token_mlp, {3, 4}, Activation::tanh, Loss::cross_entropy, 5},
          .rows = 2,
          .positions = 3}
          .build();
  job.data.labels = {1, 2, 3, 0, ignored_label, ignored_label};
  const auto loss = [&](const Rows& rows) {
    return SingleProcess(job, initial_state(job)).step(rows);
  };
  const double first = loss({0});
  const double second = loss({1});
  EXPECT_NEAR(loss({0, 1}), (3 * first + second) / 4, 1e-14);
  job.model.average = Average::examples;
  EXPECT_NEAR(loss({0, 1}), (first + second) / 2, 1e-14);
}

// The bound on the difference between replicas and a single process depends on this property.
TEST(HostDevice, GivesARowTheSameBitsInAnyBatch) {
  const auto device = make_host_device();
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const DType dtype = trial % 2 == 0 ? DType::f32 : DType::f64;
    const auto filled = [&](std::size_t rows, std::size_t columns) {
      Storage storage = device->zeros(dtype, rows, columns);
      std::vector<double> values(rows * columns);
      for (double& value : values) value = random.unit() - 0.5;
      device->upload(*storage, values);
      return storage;
    };
    const std::size_t rows = 2 + random.up_to(9);
    const std::size_t in = 1 + random.up_to(trial % 3 == 0 ? 2 : 70);
    const std::size_t out = 1 + random.up_to(trial % 5 == 0 ? 0 : 70);
    const Storage x = filled(rows, in);
    const Storage weight = filled(out, in);
    const Storage bias = filled(1, out);
    const Storage y = filled(rows, out);
    const Storage dx = filled(rows, in);
    device->linear(*y, *x, *weight, *bias);
    device->linear_input_gradient(*dx, *y, *weight);

    // Now compute the last row alone, with the weights at another alignment, as they are in a
    // bucket.
    const Storage moved = filled(1, out * in + 1);
    const Storage x1 = filled(1, in);
    const Storage y1 = filled(1, out);
    device->copy(moved->view(1, out, in), *weight);
    device->copy(*x1, x->part((rows - 1) * in, in));
    device->linear(*y1, *x1, moved->view(1, out, in), *bias);
    device->linear_input_gradient(*x1, *y1, moved->view(1, out, in));
    EXPECT_EQ(device->download(*y1), device->download(y->part((rows - 1) * out, out)));
    EXPECT_EQ(device->download(*x1), device->download(dx->part((rows - 1) * in, in)));
  }
}

TEST(HostDevice, RefusesToConvertATypeThatTrainingDoesNotUse) {
  const auto device = make_host_device();
  const Storage floats = device->zeros(DType::f32, 1, 4);
  const Storage integers = device->zeros(DType::i16, 1, 4);
  EXPECT_THROW(device->copy(*floats, *integers), std::logic_error);
  EXPECT_THROW(device->copy(*integers, *floats), std::logic_error);
}

/// Returns a weight that starts at 1, after two updates with gradients 0.5 and 0.25.
double after_two_updates(const OptimizerSpec& optimizer) {
  const Job job{.model = {.widths = {1, 1}}, .optimizer = optimizer, .weights = {1, 0}};
  SingleProcess process(job, initial_state(job));
  process.update(std::vector{0.5, 0.0}, {true, true}, 0);
  process.update(std::vector{0.25, 0.0}, {true, true}, 0);
  return process.weights()[0];
}

// The reference jobs cover plain SGD, momentum and AdamW. The values here are derived from the
// optimizers' definitions.
TEST(Optimizers, FollowPyTorchsDefinitions) {
  EXPECT_DOUBLE_EQ(after_two_updates({.lr = 0.1, .momentum = 0.5, .weight_decay = 0.5}),
                   0.9 - 0.1 * (0.5 + 0.7));
  EXPECT_DOUBLE_EQ(after_two_updates({.lr = 0.1, .momentum = 0.5, .dampening = 0.5}),
                   0.95 - 0.1 * (0.25 + 0.125));
  EXPECT_DOUBLE_EQ(after_two_updates({.lr = 0.1, .momentum = 0.5, .nesterov = true}),
                   0.925 - 0.1 * (0.25 + 0.25));
  // Adam's decay goes through the moments: the gradients become 1 and 0.7.
  const double mean = (0.25 + 0.5 * 0.7) / 0.75;
  const double square = (0.25 + 0.5 * 0.49) / 0.75;
  EXPECT_DOUBLE_EQ(after_two_updates({.kind = OptimizerKind::adam,
                                      .lr = 0.1,
                                      .beta1 = 0.5,
                                      .beta2 = 0.5,
                                      .eps = 0,
                                      .weight_decay = 0.5}),
                   0.9 - 0.1 * mean / std::sqrt(square));
}

TEST(PortableMath, IsWithinFourUlpsOfTheCLibrary) {
  for (int step = -7200; step <= 7090; ++step) {
    for (const double x : {step / 10.0, step / 3001.0, step * 1e-13}) {
      EXPECT_DOUBLE_EQ(portable::exp(x), std::exp(x)) << x;
      EXPECT_DOUBLE_EQ(portable::tanh(x), std::tanh(x)) << x;
      EXPECT_DOUBLE_EQ(portable::log(1 + x * x), std::log(1 + x * x)) << x;
    }
  }
  EXPECT_EQ(portable::exp(-HUGE_VAL), 0);
  EXPECT_EQ(portable::exp(800), HUGE_VAL);
  EXPECT_TRUE(std::isnan(portable::exp(NAN)) && std::isnan(portable::tanh(NAN)));
}

}  // namespace
}  // namespace lockstep
