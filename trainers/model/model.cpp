#include "trainers/model/model.hpp"

namespace lockstep {
namespace {

/// Concatenates the given rows of a matrix that has `width` items in each row.
template <class To, class From>
std::vector<To> items_of(const std::vector<From>& all, const Rows& rows, std::size_t width) {
  std::vector<To> items;
  items.reserve(rows.size() * width);
  for (const std::size_t row : rows) {
    for (std::size_t i = 0; i < width; ++i) items.push_back(static_cast<To>(all[row * width + i]));
  }
  return items;
}

}  // namespace

Model::Model(const ModelSpec& spec) {
  const auto add_parameter = [&](std::string name, std::vector<std::size_t> shape) {
    parameters.push_back({std::move(name), std::move(shape), count, layers.size() - 1});
    count += parameters.back().count();
  };
  const auto add_layer = [&](Layer::Kind kind, const std::string& name, std::size_t out,
                             std::size_t in, bool activated) {
    layers.push_back({kind, parameters.size(), activated});
    add_parameter(name + ".weight", {out, in});
    if (kind != Layer::Kind::embedding) add_parameter(name + ".bias", {out});
  };

  const std::vector<std::size_t>& widths = spec.widths;
  if (spec.kind == ModelKind::token_mlp) {
    add_layer(Layer::Kind::embedding, "embedding", spec.vocabulary, widths[0], false);
  }
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    const bool last = i + 2 == widths.size();
    if (last && spec.kind == ModelKind::routed_mlp) {
      add_layer(Layer::Kind::branch, "branch", widths[i], widths[i], true);
    }
    add_layer(Layer::Kind::linear, "layers." + std::to_string(i), widths[i + 1], widths[i], !last);
  }
}

const Parameter& Model::parameter_at(std::size_t element) const {
  return *std::find_if(parameters.rbegin(), parameters.rend(),
                       [&](const Parameter& parameter) { return parameter.offset <= element; });
}

std::vector<Tensor> Model::views(Tensor all) const {
  std::vector<Tensor> tensors;
  tensors.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    tensors.push_back(all.view(parameter.offset, parameter.rows(), parameter.shape.back()));
  }
  return tensors;
}

Pass::Pass(Device& device, const Job& job, const Model& model, std::span<const std::size_t> rows)
    : device_(device), job_(job), model_(model), rows_(rows.begin(), rows.end()) {
  if (job.model.kind == ModelKind::token_mlp) {
    tokens_ = items_of<std::size_t>(job.data.tokens, rows_, job.data.positions);
    inputs_.emplace_back();
    return;
  }
  const std::size_t width = job.model.widths[0];
  const auto inputs = items_of<double>(job.data.inputs, rows_, width);
  inputs_.push_back(matrix(rows_.size(), width));
  device_.upload(*inputs_[0], inputs);
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (inputs[i * width] > job.model.route_above) routed_.push_back(i);
  }
}

bool Pass::uses(std::size_t layer) const {
  return !(model_.layers[layer].kind == Layer::Kind::branch ? routed_ : rows_).empty();
}

Storage Pass::matrix(std::size_t rows, std::size_t columns) {
  return device_.zeros(job_.compute_dtype(), rows, columns);
}

Storage Pass::routed_rows(Tensor from) {
  Storage picked = matrix(routed_.size(), from.columns);
  device_.gather_rows(*picked, from, routed_);
  return picked;
}

Storage Pass::absolute(Tensor from) {
  Storage to = matrix(from.rows, from.columns);
  device_.absolute(*to, from);
  return to;
}

Storage Pass::linear_forward(const Layer& layer, Tensor x, std::span<const Tensor> weights) {
  Storage y = matrix(x.rows, weights[layer.weight].rows);
  device_.linear(*y, x, weights[layer.weight], weights[layer.weight + 1]);
  if (layer.activated) device_.activate(job_.model.activation, *y);
  return y;
}

void Pass::forward(std::size_t index, std::span<const Tensor> weights) {
  const Layer& layer = model_.layers[index];
  const Tensor x = *inputs_[index];
  Storage y;
  switch (layer.kind) {
    case Layer::Kind::embedding:
      y = matrix(tokens_.size(), weights[layer.weight].columns);
      device_.gather_rows(*y, weights[layer.weight], tokens_);
      break;
    case Layer::Kind::linear: y = linear_forward(layer, x, weights); break;
    case Layer::Kind::branch:  // y = x, plus the branch on the routed rows
      branch_input_ = routed_rows(x);
      branch_output_ = linear_forward(layer, *branch_input_, weights);
      y = matrix(x.rows, x.columns);
      device_.copy(*y, x);
      device_.add_to_rows(*y, *branch_output_, routed_);
      break;
  }
  inputs_.push_back(std::move(y));
}

double Pass::loss(double scale) {
  const Dataset& data = job_.data;
  std::vector<double> weights;
  for (const std::size_t row : rows_) {
    const std::size_t positions_in_mean =
        job_.model.average == Average::examples ? job_.labelled_positions(row) : 1;
    weights.insert(weights.end(), data.positions,
                   scale / static_cast<double>(std::max<std::size_t>(positions_in_mean, 1)));
  }
  gradient_ = std::move(inputs_.back());
  if (job_.model.loss == Loss::cross_entropy) {
    const auto labels = items_of<std::int64_t>(data.labels, rows_, data.positions);
    return device_.cross_entropy(*gradient_, labels, weights);
  }
  const Storage targets = matrix(gradient_->rows, gradient_->columns);
  device_.upload(*targets,
                 items_of<double>(data.targets, rows_, data.positions * targets->columns));
  return device_.squared_error(*gradient_, *targets, weights);
}

void Pass::backward(std::size_t index, std::span<const Tensor> weights,
                    std::span<const Tensor> gradients, std::span<const Tensor> magnitudes) {
  const Layer& layer = model_.layers[index];
  const std::size_t w = layer.weight;
  if (layer.kind == Layer::Kind::embedding) {
    device_.add_to_rows(gradients[w], *gradient_, tokens_);
    if (!magnitudes.empty()) device_.add_to_rows(magnitudes[w], *absolute(*gradient_), tokens_);
    return;
  }

  const bool branch = layer.kind == Layer::Kind::branch;
  const Tensor x = branch ? *branch_input_ : *inputs_[index];
  const Tensor y = branch ? *branch_output_ : *inputs_[index + 1];
  const Storage dy = branch ? routed_rows(*gradient_) : std::move(gradient_);
  if (layer.activated) device_.activation_gradient(job_.model.activation, *dy, y);
  device_.add_linear_gradients(gradients[w], gradients[w + 1], *dy, x);
  if (!magnitudes.empty()) {
    device_.add_linear_gradients(magnitudes[w], magnitudes[w + 1], *absolute(*dy), *absolute(x));
  }
  if (index == 0) return;

  Storage dx = matrix(x.rows, x.columns);
  device_.linear_input_gradient(*dx, *dy, weights[w]);
  if (branch) {
    device_.add_to_rows(*gradient_, *dx, routed_);
  } else {
    gradient_ = std::move(dx);
  }
}

}  // namespace lockstep
