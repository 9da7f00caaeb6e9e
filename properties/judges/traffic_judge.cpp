#include "properties/judges/traffic_judge.hpp"

#include <numeric>

#include <fmt/core.h>

#include "collectives/schedules/algorithm.hpp"

namespace lockstep {
namespace {

Flow claimed(const Algorithm& algorithm, const Case& tried, int rank) {
  Flow flow;
  for (const Call& call : tried.calls) {
    const Membership who(call.group, tried.ranks, rank);
    const Claim claim = algorithm.claim(
        {call.collective, who.size, call.count, call.root % who.size, call.in_place}, who.rank);
    flow += {claim.elements * size_of(call.type.dtype) * call.repeat, claim.messages * call.repeat};
  }
  return flow;
}

/// Returns the bytes that the algorithm's busiest rank sends. The count is rounded up to a multiple
/// of the world, so that the limit holds however the target cuts its chunks.
std::uint64_t limit(const Algorithm& algorithm, const Case& tried, int rank) {
  std::uint64_t bytes = 0;
  for (const Call& call : tried.calls) {
    const int world = Membership(call.group, tried.ranks, rank).size;
    const auto chunks = static_cast<std::size_t>(world);
    const Shape shape{.world = world, .count = (call.count + chunks - 1) / chunks * chunks};
    std::uint64_t most = 0;
    for (int other = 0; other < world; ++other)
      most = std::max(most, algorithm.claim(shape, other).elements);
    bytes += most * size_of(call.type.dtype) * call.repeat;
    if (!call.is_lossy()) continue;
    // A codec may pad each message to a whole block, and put a scale and a header before it.
    constexpr std::uint64_t header_bytes = 64;
    const auto block_bytes = call.lossy->block * static_cast<std::size_t>(call.lossy->bits()) / 8;
    bytes += 2 * (chunks - 1) * (block_bytes + header_bytes) * call.repeat;
  }
  return bytes;
}

/// No all-reduce can move less than 2(W-1) buffers in all. Less than that means that data went
/// by a way that the counters do not see.
bool implausibly_low(const Case& tried, const std::vector<std::uint64_t>& sent) {
  std::uint64_t least = 0;
  for (const Call& call : tried.calls) {
    const int groups = call.group == Group::halves ? std::min(tried.ranks, 2) : 1;
    const int bits = call.is_lossy() ? call.lossy->bits() : info_of(call.type.dtype).bits;
    const std::size_t bytes = call.count * static_cast<std::size_t>(bits) / 8;
    least += 2 * static_cast<std::uint64_t>(tried.ranks - groups) * bytes * call.repeat;
  }
  return std::accumulate(sent.begin(), sent.end(), std::uint64_t{0}) < least;
}

}  // namespace

void judge_traffic(const Case& tried, const Outcome& outcome, const Contract& contract,
                   Verdict& verdict) {
  const std::string& promised = contract.capabilities.algorithm;
  const bool claims = !promised.empty() || outcome.ranks[0]->claimed;
  const bool all_reduces =
      std::all_of(tried.calls.begin(), tried.calls.end(), [](const Call& call) {
        // No algorithm's formula holds for MPI's own reductions, or for a call in parts.
        return call.collective == Collective::all_reduce && !call.is_mpi_only() &&
               call.layout.in_flight == 1;
      });
  for (const auto& seen : outcome.ranks) {
    if (seen->sent) verdict.sent_bytes.push_back(total(*seen->sent).bytes);
  }
  if (verdict.sent_bytes.size() < outcome.ranks.size() ||
      (!claims && all_reduces && implausibly_low(tried, verdict.sent_bytes))) {
    verdict.sent_bytes.clear();
  }
  if (!verdict.sent_bytes.empty() && tried.calls.size() == 1 && tried.bytes() >= 1 << 20) {
    for (const auto& seen : outcome.ranks) verdict.sent.push_back(*seen->sent);
  }
  const bool limited = !contract.traffic_limit.empty() && all_reduces;
  if (verdict.sent_bytes.empty() || (!claims && !limited)) {
    verdict.unchecked.insert(Property::traffic);
    return;
  }
  // Only a call that must move data shows that the counters can see this target's traffic.
  verdict.traffic_limit_checked =
      limited && std::any_of(tried.calls.begin(), tried.calls.end(),
                             [&](const Call& call) { return call.moves_data(tried.ranks); });
  if (claims || verdict.traffic_limit_checked) verdict.checked.insert(Property::traffic);

  const auto report = [&](Cause cause, std::string message) {
    std::vector<std::string> bytes;
    for (const std::uint64_t sent : verdict.sent_bytes) bytes.push_back(std::to_string(sent));
    verdict.symptoms.push_back({.cause = cause,
                                .message = std::move(message),
                                .moment = {tried.calls.size() - 1, tried.calls.back().repeat - 1},
                                .notes = {"bytes sent by rank: " + joined(bytes)}});
  };
  for (int rank = 0; rank < tried.ranks; ++rank) {
    const Observation& seen = *outcome.ranks[static_cast<std::size_t>(rank)];
    const Flow sent = total(*seen.sent);
    const Flow claim = promised.empty() ? seen.claimed.value_or(sent)
                                        : claimed(find_algorithm(promised), tried, rank);
    if (sent != claim) {
      return report(Cause::not_as_claimed,
                    fmt::format("rank {} sent {} in {}, but {} claims {} in {}", rank,
                                counted(sent.bytes, "byte"), counted(sent.messages, "message"),
                                promised.empty() ? "its algorithm" : promised,
                                with_commas(claim.bytes), with_commas(claim.messages)));
    }
    if (!limited) continue;
    if (const auto most = limit(find_algorithm(contract.traffic_limit), tried, rank);
        sent.bytes > most) {
      return report(Cause::above_limit, fmt::format("rank {} sent {}, where {} needs at most {}",
                                                    rank, counted(sent.bytes, "byte"),
                                                    contract.traffic_limit, with_commas(most)));
    }
  }
}

}  // namespace lockstep
