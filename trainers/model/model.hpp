#pragma once

#include "trainers/devices/device.hpp"

namespace lockstep {

struct Parameter {
  std::string name;                ///< The name in PyTorch, such as "layers.0.weight".
  std::vector<std::size_t> shape;  ///< [out, in] or [out].
  std::size_t offset;              ///< Its first element's index among all the model's elements.
  std::size_t layer;

  std::size_t rows() const { return shape.size() == 2 ? shape[0] : 1; }
  std::size_t count() const { return rows() * shape.back(); }
};

struct Layer {
  enum class Kind { embedding, linear, branch };

  Kind kind;
  std::size_t weight;  ///< The index of its weight parameter. Its bias, if any, comes next.
  bool activated;
};

/// The layers of a model, in the order of the forward pass, and their parameters.
struct Model {
  explicit Model(const ModelSpec& spec);

  /// Returns the parameter that contains `element`, an index among all the model's elements.
  const Parameter& parameter_at(std::size_t element) const;
  /// Splits a tensor that holds all the model's elements into one view for each parameter.
  std::vector<Tensor> views(Tensor all) const;

  std::vector<Layer> layers;
  std::vector<Parameter> parameters;
  std::size_t count = 0;  ///< The total number of elements.
};

/// The forward and backward pass of one micro-batch. It runs one layer at a time, so that the
/// caller can communicate parameters and gradients between layers. Spans of tensors are indexed by
/// parameter.
class Pass {
 public:
  Pass(Device& device, const Job& job, const Model& model, std::span<const std::size_t> rows);

  void forward(std::size_t layer, std::span<const Tensor> weights);
  /// Returns the sum of the loss terms, times `scale`. Call it after the last layer's `forward`.
  double loss(double scale);
  /// Adds the layer's gradients to `gradients`. If `magnitudes` is given, also adds the absolute
  /// value of each term to it.
  void backward(std::size_t layer, std::span<const Tensor> weights,
                std::span<const Tensor> gradients, std::span<const Tensor> magnitudes = {});

  /// Whether any row goes through the layer.
  bool uses(std::size_t layer) const;

 private:
  Storage matrix(std::size_t rows, std::size_t columns);
  Storage routed_rows(Tensor from);
  Storage absolute(Tensor from);
  Storage linear_forward(const Layer& layer, Tensor x, std::span<const Tensor> weights);

  Device& device_;
  const Job& job_;
  const Model& model_;
  Rows rows_;
  Rows tokens_;
  Rows routed_;
  std::vector<Storage> inputs_;  ///< The input of each layer, followed by the model's output.
  Storage branch_input_;
  Storage branch_output_;
  /// The gradient of the loss with respect to the output of the layer that `backward` will process
  /// next.
  Storage gradient_;
};

}  // namespace lockstep
