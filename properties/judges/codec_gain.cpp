#include "properties/judges/codec_gain.hpp"

#include <cmath>

#include <fmt/core.h>

#include "properties/judges/codec_experiments.hpp"
#include "properties/oracle/output_check.hpp"

namespace lockstep {
namespace {

constexpr int calls_for_a_gain = 32;
constexpr std::size_t min_ratios = 8;
/// A result that is less than this share of the right one has been lost, and not scaled.
constexpr double min_gain = 1.0 / 128;

/// What one element came out as, in calls that differ in their values and in the dominant rank.
struct GainReadings {
  std::vector<double> ratios{};  ///< Of each wrong result to the right one.
  std::set<bool> signs{};        ///< Of the right results in those calls.
  /// A gain that is further from 1 than this would have spoilt a result that was right.
  double max_distance_from_one = HUGE_VAL;
};

GainReadings read_gains(const Case& tried, const WrongOutput& wrong, const Probe& probe) {
  const Call& failed = tried.calls[wrong.mismatch.moment.call];
  const std::size_t element = wrong.mismatch.samples[0].element;
  const CodecExperiments experiments(tried.ranks, failed, probe);
  Call call = experiments.single_call(Family::dominant, failed.count);
  GainReadings readings;
  // Each new seed lets the next rank dominate.
  for (int i = 0; i < calls_for_a_gain; ++i, ++call.seed) {
    const auto result = experiments.run({call});
    const Expectation right =
        OutputCheck(call, 0, {Group::world, tried.ranks, wrong.world_rank}).expectation(element);
    if (const Sample* sample = result.wrong_sample(wrong.world_rank, element)) {
      readings.ratios.push_back(FloatFormat(call.type.dtype).value(sample->bits) / right.ideal());
      readings.signs.insert(std::signbit(right.ideal()));
    } else if (result.is_right_at(wrong.world_rank, element)) {
      readings.max_distance_from_one =
          std::min(readings.max_distance_from_one, right.width() / std::abs(right.ideal()));
    }
  }
  return readings;
}

}  // namespace

std::optional<Diagnosis> diagnose_gain(const Case& tried, const WrongOutput& wrong,
                                       const Probe& probe) {
  const Call& call = tried.calls[wrong.mismatch.moment.call];
  if (call.group != Group::world) return std::nullopt;
  const GainReadings readings = read_gains(tried, wrong, probe);
  if (readings.ratios.size() < min_ratios || readings.signs.size() < 2) return std::nullopt;

  const auto count = static_cast<double>(readings.ratios.size());
  double gain = 0;
  for (const double ratio : readings.ratios) gain += ratio / count;
  double variance = 0;
  for (const double ratio : readings.ratios) variance += (ratio - gain) * (ratio - gain) / count;
  const double spread = std::sqrt(variance);
  const bool is_steady = spread <= std::min(std::abs(gain - 1), std::abs(gain)) / 4;
  if (!is_steady || std::abs(gain) < min_gain ||
      std::abs(gain - 1) > readings.max_distance_from_one)
    return std::nullopt;

  // The first term leaves room for a codec that truncates.
  const auto is_about = [&](double factor) {
    return std::abs(gain - factor) <= 0.02 * factor + 3 * spread / std::sqrt(count);
  };
  const double world = tried.ranks;
  if (world > 1 && call.op == Op::avg && is_about(world))
    return Diagnosis{Cause::wrong_operator, "that is the sum of the inputs"};
  if (world > 1 && is_about(1 / world)) {
    return Diagnosis{Cause::wrong_operator, call.op == Op::avg
                                                ? "the sum was divided by the number of ranks twice"
                                                : "that is the avg of the inputs"};
  }
  return Diagnosis{
      Cause::wrong_gain,
      fmt::format("on other inputs too, it is about {:.3g} times the right result", gain)};
}

}  // namespace lockstep
