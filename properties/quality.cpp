#include "properties/quality.hpp"

namespace lockstep {

void add_quality(Qualities& qualities, const Case& tried, const Verdict& verdict) {
  for (std::size_t i = 0; i < verdict.errors.size() && !verdict.wrong; ++i) {
    const Call& call = tried.calls[i];
    const ErrorSums& errors = verdict.errors[i];
    // A chosen magnitude may be one that the target is only warned about.
    if (errors.elements == 0 || call.exponent || call.group == Group::halves ||
        !call.moves_data(tried.ranks))
      continue;
    Quality& quality = qualities[{tried.ranks, call.type.dtype}];
    const bool is_dense = call.family == Family::dense;
    quality.errors += is_dense ? errors : ErrorSums{.worst_share = errors.worst_share};
    if (is_dense && tried.executions() == 1 && call.collective == Collective::all_reduce &&
        !verdict.sent_bytes.empty() && tried.bytes() > quality.ring_ratio_bytes) {
      quality.ring_ratio = ring_ratio(verdict.sent_bytes, tried.bytes());
      quality.ring_ratio_bytes = tried.bytes();
    }
  }
}

double ring_ratio(const std::vector<std::uint64_t>& sent_bytes, std::size_t bytes) {
  const double buffers =
      info_of(Collective::all_reduce).bus_factor(static_cast<double>(sent_bytes.size()));
  return static_cast<double>(std::ranges::max(sent_bytes)) / (buffers * static_cast<double>(bytes));
}

}  // namespace lockstep
