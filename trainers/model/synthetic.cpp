#include "trainers/model/synthetic.hpp"

#include <cmath>

#include "collectives/support/random.hpp"
#include "trainers/model/model.hpp"

namespace lockstep {
namespace {

double centred(Random& random) { return 2 * random.unit() - 1; }

/// Targets are a smooth function of the inputs, so that there is something to learn.
void add_dense_row(Job& job, Random& random) {
  const std::size_t inputs = job.model.widths.front();
  std::vector<double> x(inputs);
  for (double& value : x) value = centred(random);
  std::vector<double> y(job.model.widths.back());
  for (std::size_t j = 0; j < y.size(); ++j) {
    y[j] = std::sin(2 * x[j % inputs]) + x[(j + 1) % inputs] / 2 + centred(random) / 10;
  }
  job.data.inputs.insert(job.data.inputs.end(), x.begin(), x.end());
  if (job.model.loss == Loss::mse) {
    job.data.targets.insert(job.data.targets.end(), y.begin(), y.end());
  } else {
    job.data.labels.push_back(std::max_element(y.begin(), y.end()) - y.begin());
  }
}

/// Some sequences are all padding, so that a rank can have rows but no labels.
void add_token_row(Job& job, Random& random) {
  const std::size_t length = random.up_to(job.data.positions);
  const std::size_t outputs = job.model.widths.back();
  for (std::size_t i = 0; i < job.data.positions; ++i) {
    const std::size_t token = i < length ? random.up_to(job.model.vocabulary - 1) : 0;
    const std::size_t label =
        random.one_in(5) ? random.up_to(outputs - 1) : (3 * token + 1) % outputs;
    job.data.tokens.push_back(static_cast<std::int64_t>(token));
    if (job.model.loss == Loss::cross_entropy) {
      job.data.labels.push_back(i < length ? static_cast<std::int64_t>(label) : ignored_label);
    } else {
      for (std::size_t j = 0; j < outputs; ++j) job.data.targets.push_back(j == label ? 1 : 0);
    }
  }
}

}  // namespace

std::vector<double> random_weights(const ModelSpec& spec, std::uint64_t seed) {
  const Model model(spec);
  Random random(seed);
  std::vector<double> weights;
  weights.reserve(model.count);
  for (const Parameter& parameter : model.parameters) {
    const std::size_t inputs = model.parameters[model.layers[parameter.layer].weight].shape.back();
    const double bound = 1 / std::sqrt(static_cast<double>(inputs));
    for (std::size_t i = 0; i < parameter.count(); ++i) weights.push_back(bound * centred(random));
  }
  return weights;
}

Job SyntheticJob::build() const {
  const bool tokens = model.kind == ModelKind::token_mlp;
  Job job{.dtype = dtype,
          .model = model,
          .optimizer = optimizer,
          .data = {.rows = rows, .positions = tokens ? positions : 1},
          .weights = random_weights(model, seed),
          .sampler = sampler};
  for (std::size_t row = 0; row < rows; ++row) {
    Random random(seed, row);
    tokens ? add_token_row(job, random) : add_dense_row(job, random);
  }
  return job;
}

SyntheticJob demonstration_job(ModelKind kind, std::uint64_t seed) {
  SyntheticJob job{.model = {.kind = kind, .widths = {16, 64, 32, 4}},
                   .optimizer = {.kind = OptimizerKind::adamw,
                                 .lr = 0.01,
                                 .weight_decay = 0.01,
                                 .clip_norm = 1,
                                 .warmup_steps = 10},
                   .sampler = {.batch = 256, .epochs = 10, .seed = seed},
                   .rows = 2500,
                   .positions = 8,
                   .seed = seed};
  if (kind == ModelKind::routed_mlp) job.model.route_above = 0.98;
  if (kind == ModelKind::token_mlp) {
    job.model = {
        .kind = kind, .widths = {16, 32, 40}, .loss = Loss::cross_entropy, .vocabulary = 40};
  }
  return job;
}

}  // namespace lockstep
