#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/types/element.hpp"

// A job describes what is to be learnt. Its result does not depend on how the work is distributed.
namespace lockstep {

enum class ModelKind : std::uint8_t { mlp, token_mlp, routed_mlp };
enum class Activation : std::uint8_t { tanh, relu, sigmoid };
enum class Loss : std::uint8_t { mse, cross_entropy };
/// Whether a token model's loss is averaged over tokens or over examples.
enum class Average : std::uint8_t { tokens, examples };
enum class OptimizerKind : std::uint8_t { sgd, adam, adamw };
/// What a sampler does when the number of rows is not a multiple of the world size.
enum class Remainder : std::uint8_t { exact, pad, drop_last };

const Spellings& spellings(ModelKind);
const Spellings& spellings(Activation);
const Spellings& spellings(Loss);
const Spellings& spellings(Average);
const Spellings& spellings(OptimizerKind);
const Spellings& spellings(Remainder);

/// The label of a position that takes no part in the loss.
constexpr std::int64_t ignored_label = -100;

struct ModelSpec {
  ModelKind kind = ModelKind::mlp;
  std::vector<std::size_t> widths{};
  Activation activation = Activation::tanh;
  Loss loss = Loss::mse;
  std::size_t vocabulary = 0;  ///< Used only by a token model.
  Average average = Average::tokens;
  /// In a routed model, rows whose first input is above this also pass through the branch layer.
  double route_above = 0;

  bool operator==(const ModelSpec&) const = default;
};

/// An optimizer's hyperparameters, as PyTorch defines them.
struct OptimizerSpec {
  OptimizerKind kind = OptimizerKind::sgd;
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  bool nesterov = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
  double clip_norm = 0;  ///< 0 turns clipping off.
  std::size_t warmup_steps = 0;

  bool operator==(const OptimizerSpec&) const = default;
};

struct SamplerSpec {
  std::size_t batch = 1;  ///< The number of rows in a step, over all ranks.
  std::size_t epochs = 1;
  Remainder remainder = Remainder::exact;
  bool shuffle = true;
  std::uint64_t seed = 0;

  bool operator==(const SamplerSpec&) const = default;
};

/// The training data. A row is one example. It has one position, except in a token model, where it
/// has one position for each token.
struct Dataset {
  std::size_t rows = 0;
  std::size_t positions = 1;
  std::vector<double> inputs{};        ///< [rows, first width], or empty.
  std::vector<std::int64_t> tokens{};  ///< [rows, positions], or empty.
  std::vector<double> targets{};       ///< [rows, positions, last width] for mse.
  std::vector<std::int64_t> labels{};  ///< [rows, positions] for cross-entropy.
};

using Rows = std::vector<std::size_t>;

/// Whether a job may have this type. These are the types that `convert_item` converts between.
constexpr bool is_training_type(DType dtype) {
  return dtype == DType::f64 || dtype == DType::f32 || dtype == DType::bf16 || dtype == DType::f16;
}

/// Returns the type in which a job computes. f16 and bf16 are used only for communication.
constexpr DType compute_dtype_for(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

struct Job {
  /// The type in which gradients are communicated. If it is f16 or bf16, everything else is in f32.
  DType dtype = DType::f64;
  ModelSpec model{};
  OptimizerSpec optimizer{};
  Dataset data{};
  std::vector<double> weights{};  ///< All parameters, in the model's order.
  std::vector<Rows> batches{};    ///< Each step's global batch, unless there is a sampler.
  std::optional<SamplerSpec> sampler{};

  DType compute_dtype() const { return compute_dtype_for(dtype); }
  /// Counts the loss terms in these rows, which is the divisor of their mean loss.
  std::size_t terms(std::span<const std::size_t> rows) const;
  std::size_t labelled_positions(std::size_t row) const;
};

}  // namespace lockstep
