#include "trainers/files/job_file.hpp"

#include <cmath>
#include <filesystem>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "trainers/files/safetensors.hpp"
#include "trainers/model/model.hpp"

namespace lockstep {
namespace {

constexpr std::size_t max_layers = 256;
constexpr double below_one = 1 - 0x1p-53;
constexpr double huge = 1e30;

void read_number(const JsonField& object, const char* key, double& into, double min, double max) {
  // A null is refused instead of meaning the default, because many JSON writers emit null for NaN.
  if (contains(object.keys(), key)) into = object[key].number(min, max);
}

std::vector<double> finite_numbers(const TensorFile& file, const std::string& name,
                                   const Dimensions& shape) {
  std::vector<double> values = file.numbers(name, shape);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) file.fail(name, fmt::format("element {} is {}", i, values[i]));
  }
  return values;
}

std::vector<std::int64_t> indices(const TensorFile& file, const std::string& name,
                                  const Dimensions& shape, std::size_t end, bool may_be_ignored) {
  std::vector<std::int64_t> result;
  for (const double value : file.numbers(name, shape)) {
    const bool valid = value >= 0 && value < static_cast<double>(end) && value == std::floor(value);
    if (!valid && !(may_be_ignored && value == ignored_label)) {
      file.fail(name, fmt::format("element {} is {}, where a whole number from 0 to {}{} is needed",
                                  result.size(), value, end - 1, may_be_ignored ? " or -100" : ""));
    }
    result.push_back(static_cast<std::int64_t>(value));
  }
  return result;
}

Dataset read_data(const TensorFile& file, const ModelSpec& model) {
  const Dimensions& x = file.shape("x");
  const bool tokens = model.kind == ModelKind::token_mlp;
  if (x.size() != 2 || x[0] == 0 || x[1] == 0) {
    file.fail("x", fmt::format("has shape {}, but the job needs [rows, {}]", describe(x),
                               tokens ? "positions" : std::to_string(model.widths[0])));
  }
  Dataset data{.rows = x[0], .positions = tokens ? x[1] : 1};
  Dimensions y = tokens ? x : Dimensions{x[0]};
  if (tokens) {
    data.tokens = indices(file, "x", x, model.vocabulary, false);
  } else {
    data.inputs = finite_numbers(file, "x", {x[0], model.widths[0]});
  }
  if (model.loss == Loss::cross_entropy) {
    data.labels = indices(file, "y", y, model.widths.back(), true);
  } else {
    if (model.widths.back() > 1 || file.shape("y") != y) y.push_back(model.widths.back());
    data.targets = finite_numbers(file, "y", y);
  }
  return data;
}

std::vector<double> read_weights(const TensorFile& file, const Model& model) {
  std::vector<double> weights;
  std::vector<std::string> names;
  for (const Parameter& parameter : model.parameters) {
    const std::vector<double> values = finite_numbers(file, parameter.name, parameter.shape);
    weights.insert(weights.end(), values.begin(), values.end());
    names.push_back(parameter.name);
  }
  for (const std::string& name : file.names()) {
    if ((name.ends_with(".weight") || name.ends_with(".bias")) && !contains(names, name)) {
      file.fail(name, "is not a parameter of the job's model; check model.kind and model.widths");
    }
  }
  return weights;
}

std::vector<Rows> read_batches(const JsonField& field, std::size_t rows) {
  if (field.size() == 0) field.fail("has no steps");
  if (field.size() > max_job_steps)
    field.fail("has more steps than the limit of " + with_commas(max_job_steps));
  std::vector<Rows> batches(field.size());
  for (std::size_t step = 0; step < batches.size(); ++step) {
    const JsonField batch = field.at(step);
    if (batch.size() == 0) batch.fail("has no rows");
    for (std::size_t i = 0; i < batch.size(); ++i)
      batches[step].push_back(batch.at(i).whole(0, rows - 1));
  }
  return batches;
}

}  // namespace

DType read_precision(const JsonField& job) {
  const auto field = job.find("dtype");
  const DType dtype = field ? field->choice<DType>() : DType::f64;
  if (field && !is_training_type(dtype)) field->fail("must be f64, f32, bf16 or f16");
  return dtype;
}

ModelSpec read_model(const JsonField& job) {
  const JsonField field = job["model"];
  field.allow_only(
      {"kind", "widths", "activation", "loss", "vocabulary", "average", "route_above"});
  ModelSpec model{.kind = field["kind"].choice<ModelKind>(), .loss = field["loss"].choice<Loss>()};
  const JsonField widths = field["widths"];
  if (widths.size() < 2 || widths.size() > max_layers + 1) {
    widths.fail(
        fmt::format("needs from 2 to {} widths: the input's, then each layer's", max_layers + 1));
  }
  for (const JsonField& width : widths.items())
    model.widths.push_back(width.whole(1, max_parameters));
  if (model.widths.size() > 2 || model.kind == ModelKind::routed_mlp || field.find("activation")) {
    model.activation = field["activation"].choice<Activation>();
  }
  if (model.kind == ModelKind::token_mlp)
    model.vocabulary = field["vocabulary"].whole(1, max_parameters);
  if (const auto average = field.find("average")) model.average = average->choice<Average>();
  read_number(field, "route_above", model.route_above, -huge, huge);
  if (const std::size_t count = Model(model).count; count > max_parameters) {
    widths.fail(fmt::format("the model has {} parameters; the limit is {}", with_commas(count),
                            with_commas(max_parameters)));
  }
  return model;
}

OptimizerSpec read_optimizer(const JsonField& job) {
  const JsonField field = job["optimizer"];
  OptimizerSpec spec{.kind = field["kind"].choice<OptimizerKind>()};
  if (spec.kind == OptimizerKind::sgd) {
    field.allow_only({"kind", "lr", "momentum", "dampening", "nesterov", "weight_decay"});
  } else {
    field.allow_only({"kind", "lr", "betas", "eps", "weight_decay"});
  }
  if (spec.kind == OptimizerKind::adamw) spec.weight_decay = 0.01;
  read_number(field, "lr", spec.lr, 0, huge);
  read_number(field, "momentum", spec.momentum, 0, huge);
  read_number(field, "dampening", spec.dampening, 0, 1);
  read_number(field, "eps", spec.eps, 0, huge);
  read_number(field, "weight_decay", spec.weight_decay, 0, huge);
  if (const auto nesterov = field.find("nesterov")) {
    spec.nesterov = nesterov->boolean();
    if (spec.nesterov && (spec.momentum == 0 || spec.dampening != 0)) {
      nesterov->fail("needs momentum and no dampening");
    }
  }
  if (const auto betas = field.find("betas")) {
    if (betas->size() != 2) betas->fail("needs two numbers");
    spec.beta1 = betas->at(0).number(0, 1);
    spec.beta2 = betas->at(1).number(0, 1);
    if (std::max(spec.beta1, spec.beta2) > below_one) betas->fail("must be below 1");
  }
  if (const auto clip = job.find("clip_norm")) spec.clip_norm = clip->number(1 / huge, huge);
  if (const auto warmup = job.find("warmup_steps"))
    spec.warmup_steps = warmup->whole(0, max_job_steps);
  return spec;
}

SamplerSpec read_sampler(const JsonField& job) {
  const JsonField field = job["sampler"];
  field.allow_only({"batch", "epochs", "remainder", "shuffle", "seed"});
  SamplerSpec spec{.batch = field["batch"].whole(1, INT32_MAX)};
  if (const auto epochs = field.find("epochs")) spec.epochs = epochs->whole(1, max_job_steps);
  if (const auto remainder = field.find("remainder"))
    spec.remainder = remainder->choice<Remainder>();
  if (const auto shuffle = field.find("shuffle")) spec.shuffle = shuffle->boolean();
  if (const auto seed = field.find("seed")) spec.seed = seed->whole(0, UINT64_MAX);
  return spec;
}

Job read_job(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path located =
      fs::is_directory(path, ignored) ? fs::path(path) / "job.json" : fs::path(path);
  const JsonField root = JsonField::read(located);
  if (const auto format = root.find("format"); format && format->text() != "lockstep-job/1") {
    format->fail("this Lockstep reads jobs of format lockstep-job/1");
  }
  root.allow_only({"format", "dtype", "tensors", "model", "optimizer", "clip_norm", "warmup_steps",
                   "batches", "sampler"});
  Job job{
      .dtype = read_precision(root), .model = read_model(root), .optimizer = read_optimizer(root)};

  const fs::path tensors = located.parent_path() / root["tensors"].text();
  if (!fs::is_regular_file(tensors, ignored)) {
    root["tensors"].fail(fmt::format("there is no file '{}'", tensors.string()));
  }
  const TensorFile file = TensorFile::read(tensors);
  job.weights = read_weights(file, Model(job.model));
  job.data = read_data(file, job.model);

  if (!root.find("sampler")) {
    job.batches = read_batches(root["batches"], job.data.rows);
    return job;
  }
  if (root.find("batches")) root["sampler"].fail("give either batches or a sampler, not both");
  job.sampler = read_sampler(root);
  if (job.data.rows / job.sampler->batch * job.sampler->epochs > max_job_steps) {
    root["sampler"].fail("makes more steps than the limit of " + with_commas(max_job_steps));
  }
  return job;
}

nlohmann::ordered_json job_fields(DType dtype, const ModelSpec& model,
                                  const OptimizerSpec& optimizer,
                                  const std::optional<SamplerSpec>& sampler) {
  nlohmann::ordered_json job{{"dtype", name_of(dtype)}};
  job["model"] = {{"kind", name_of(model.kind)},
                  {"widths", model.widths},
                  {"activation", name_of(model.activation)},
                  {"loss", name_of(model.loss)}};
  if (model.kind == ModelKind::token_mlp) job["model"]["vocabulary"] = model.vocabulary;
  if (model.average != Average::tokens) job["model"]["average"] = name_of(model.average);
  if (model.kind == ModelKind::routed_mlp) job["model"]["route_above"] = model.route_above;

  job["optimizer"] = {{"kind", name_of(optimizer.kind)},
                      {"lr", optimizer.lr},
                      {"weight_decay", optimizer.weight_decay}};
  if (optimizer.kind == OptimizerKind::sgd) {
    job["optimizer"]["momentum"] = optimizer.momentum;
    job["optimizer"]["dampening"] = optimizer.dampening;
    job["optimizer"]["nesterov"] = optimizer.nesterov;
  } else {
    job["optimizer"]["betas"] = {optimizer.beta1, optimizer.beta2};
    job["optimizer"]["eps"] = optimizer.eps;
  }
  if (optimizer.clip_norm > 0) job["clip_norm"] = optimizer.clip_norm;
  if (optimizer.warmup_steps > 0) job["warmup_steps"] = optimizer.warmup_steps;
  if (sampler) {
    job["sampler"] = {{"batch", sampler->batch},
                      {"epochs", sampler->epochs},
                      {"remainder", name_of(sampler->remainder)},
                      {"shuffle", sampler->shuffle},
                      {"seed", sampler->seed}};
  }
  return job;
}

}  // namespace lockstep
