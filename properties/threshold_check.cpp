#include "properties/threshold_check.hpp"

#include <numeric>

#include "properties/cases/limits.hpp"
#include "properties/cases/thresholds.hpp"

namespace lockstep {
namespace {

/// A search may move this many times its largest buffer. Bisecting for a threshold that is no round
/// number takes about twenty calls.
constexpr std::size_t largest_buffers_in_a_search = 24;

/// The search goes as far as the other cases of the pass do. One world takes it to the far buffer.
std::size_t max_bytes_to_search(const CheckPass& pass, const SupportedCases& supported,
                                const Coverage& coverage) {
  if (pass.light) return pass.world <= 4 ? 4 << 20 : 1 << 20;
  if (supported.capabilities().mpi_interface && coverage.searched_bytes == 0)
    return far_buffer_bytes + 4096;
  return pass.world <= 3 ? 16 << 20 : pass.world <= 16 ? 4 << 20 : 1 << 20;
}

}  // namespace

std::vector<std::size_t> check_thresholds(Trials& trials, const SupportedCases& supported,
                                          const CheckPass& pass, Coverage& coverage,
                                          const std::function<bool()>& must_stop) {
  if (pass.world == 1 || supported.collectives().empty()) return {};
  const Capabilities& capabilities = supported.capabilities();
  Call call{.collective = supported.collectives()[0], .seed = supported.scope().seed % UINT32_MAX};
  std::tie(call.type, call.op) = supported.choices(call.collective)[0];
  const std::size_t each = call.bytes(pass.world);
  const std::size_t max_bytes = max_bytes_to_search(pass, supported, coverage);
  const std::size_t unit = count_step(call, capabilities.limits);
  ThresholdSearch search{.unit = unit,
                         .step = std::lcm(unit, static_cast<std::size_t>(pass.world)),
                         .min_count = capabilities.limits.min_count,
                         .max_count = std::min(max_bytes / each, capabilities.max_count)};
  // A threshold is often the same in every world, or the same for each rank's chunk.
  for (const Threshold& known : coverage.thresholds) {
    search.guesses.push_back(known.count);
    search.guesses.push_back(known.count / static_cast<std::size_t>(known.world) *
                             static_cast<std::size_t>(pass.world));
  }
  std::ranges::reverse(search.guesses);

  std::size_t bytes_moved = 0;
  const auto pattern_at = [&](std::size_t count) -> std::optional<Pattern> {
    bytes_moved += count * each;
    if (must_stop() || bytes_moved > largest_buffers_in_a_search * max_bytes) return std::nullopt;
    call.count = count;
    ++call.seed;
    const auto verdict = trials.attempt({Stage::thresholds, {pass.world, {call}}}, false);
    if (!verdict || !verdict->pattern) return std::nullopt;
    coverage.searched_bytes = std::max(coverage.searched_bytes, count * each);
    return verdict->pattern;
  };
  // Fresh workers may set something up in their first call, which is no part of the pattern.
  if (!pattern_at(std::max(search.step, search.min_count))) return {};

  std::vector<std::size_t> sizes;
  for (const std::size_t count : find_thresholds(search, pattern_at)) {
    coverage.thresholds.push_back({pass.world, pass.nodes, call.type, count});
    sizes.push_back(count * each);
    for (const PlannedCase& planned : threshold_cases(supported, count)) {
      if (!must_stop()) trials.attempt(planned);
    }
  }
  return sizes;
}

}  // namespace lockstep
