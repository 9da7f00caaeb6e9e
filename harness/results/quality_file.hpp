#pragma once

#include "collectives/support/json_field.hpp"
#include "harness/results/results_file.hpp"

// The field "lossy" of a target or a training run in a results file.
namespace lockstep {

/// One entry of its list "quality". docs/compression.md defines the figures.
struct QualityRow {
  int ranks = 0;
  DType dtype = DType::f32;
  double worst_error_share = 0;
  std::optional<double> snr_db{};
  std::optional<double> bias{};
  std::optional<double> bias_toward_zero{};
  std::optional<double> ring_ratio{};
};

std::vector<QualityRow> rows_of(const Qualities& qualities);
Json lossy_to_json(const Lossy& lossy, const Qualities& qualities);
/// Returns no rows for a result that has no such field.
std::vector<QualityRow> read_quality(const JsonField& result);

}  // namespace lockstep
