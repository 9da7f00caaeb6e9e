#include "harness/results/quality_file.hpp"

#include <cfloat>

#include <nlohmann/json.hpp>

namespace lockstep {

std::vector<QualityRow> rows_of(const Qualities& qualities) {
  std::vector<QualityRow> rows;
  for (const auto& [key, quality] : qualities) {
    const ErrorSums& errors = quality.errors;
    const auto if_measured = [&](double figure) {
      return errors.elements > 0 ? std::optional(figure) : std::nullopt;
    };
    rows.push_back({key.first, key.second, errors.worst_share, errors.snr_db(),
                    if_measured(errors.bias()), if_measured(errors.bias_toward_zero()),
                    quality.ring_ratio});
  }
  return rows;
}

Json lossy_to_json(const Lossy& lossy, const Qualities& qualities) {
  Json json{{"format", spelling_of(lossy)},
            {"roundings", lossy.roundings > 0 ? Json(lossy.roundings) : Json()},
            {"quality", Json::array()}};
  for (const QualityRow& row : rows_of(qualities)) {
    json["quality"].push_back({{"ranks", row.ranks},
                               {"dtype", name_of(row.dtype)},
                               {"worst_error_share", row.worst_error_share},
                               {"snr_db", or_null(row.snr_db)},
                               {"bias", or_null(row.bias)},
                               {"bias_toward_zero", or_null(row.bias_toward_zero)},
                               {"ring_ratio", or_null(row.ring_ratio)}});
  }
  return json;
}

std::vector<QualityRow> read_quality(const JsonField& result) {
  std::vector<QualityRow> rows;
  const auto lossy = result.find("lossy");
  for (const JsonField& row : lossy ? (*lossy)["quality"].items() : std::vector<JsonField>()) {
    const auto figure = [&](const char* key) {
      const auto field = row.find(key);
      return field ? std::optional(field->number(-DBL_MAX, DBL_MAX)) : std::nullopt;
    };
    rows.push_back({row["ranks"].integer(1, INT32_MAX), row["dtype"].choice<DType>(),
                    row["worst_error_share"].number(0, DBL_MAX), figure("snr_db"), figure("bias"),
                    figure("bias_toward_zero"), figure("ring_ratio")});
  }
  return rows;
}

}  // namespace lockstep
