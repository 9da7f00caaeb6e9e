#include "trainers/job/job.hpp"

namespace lockstep {

const Spellings& spellings(ModelKind) {
  static const Spellings known{"model", {"mlp", "token_mlp", "routed_mlp"}};
  return known;
}

const Spellings& spellings(Activation) {
  static const Spellings known{"activation", {"tanh", "relu", "sigmoid"}};
  return known;
}

const Spellings& spellings(Loss) {
  static const Spellings known{"loss", {"mse", "cross_entropy"}};
  return known;
}

const Spellings& spellings(Average) {
  static const Spellings known{"average", {"tokens", "examples"}};
  return known;
}

const Spellings& spellings(OptimizerKind) {
  static const Spellings known{"optimizer",
                               {"sgd", "adam", "adamw"},
                               {{"SGD", "sgd"}, {"Adam", "adam"}, {"AdamW", "adamw"}}};
  return known;
}

const Spellings& spellings(Remainder) {
  static const Spellings known{"remainder", {"exact", "pad", "drop_last"}};
  return known;
}

std::size_t Job::labelled_positions(std::size_t row) const {
  if (model.loss == Loss::mse) return data.positions;
  const auto labels = std::span(data.labels).subspan(row * data.positions, data.positions);
  return data.positions -
         static_cast<std::size_t>(std::count(labels.begin(), labels.end(), ignored_label));
}

std::size_t Job::terms(std::span<const std::size_t> rows) const {
  std::size_t positions = 0;
  for (const std::size_t row : rows) {
    const std::size_t labelled = labelled_positions(row);
    positions += model.average == Average::examples ? std::min<std::size_t>(labelled, 1) : labelled;
  }
  return positions * (model.loss == Loss::mse ? model.widths.back() : 1);
}

}  // namespace lockstep
