#include "harness/output/text/proof_summary.hpp"

#include <fmt/core.h>

#include "collectives/types/collective.hpp"
#include "harness/output/text/console.hpp"

namespace lockstep {
namespace {

using ProofStatus = ProofReport::Status;

/// Says which roots were proved, if any collective has one.
std::string roots_phrase(const ProofReport& proof, const std::vector<int>& worlds) {
  std::map<int, std::vector<std::string>> sampled_above;
  bool has_roots = false;
  for (const Collective collective : proof.collectives) {
    if (!is_rooted(collective)) continue;
    has_roots = true;
    const int limit = max_world_with_every_root(collective);
    if (worlds.back() > limit) sampled_above[limit].push_back(name_of(collective));
  }
  if (!has_roots) return "";
  if (sampled_above.empty()) return " from every root";
  if (worlds.front() > max_world_with_every_root(Collective::broadcast))
    return " from roots 0, 1, W/2 and W-1";
  std::vector<std::string> limits;
  for (const auto& [limit, names] : sampled_above)
    limits.push_back(fmt::format("above {} ranks in {}", limit, joined(names)));
  return " from every root, but only from 0, 1, W/2 and W-1 " + joined(limits, " and ");
}

std::string scope_line(const ProofReport& proof) {
  std::vector<int> worlds;
  for (const auto& [world, counts] : proof.counts) worlds.push_back(world);
  const std::string roots = roots_phrase(proof, worlds);
  return fmt::format(
      "worlds of {}; {}{}; {}", number_ranges(worlds), joined(names_of(proof.collectives)), roots,
      proof.placements.size() > 1 ? "in and out of place" : placement(*proof.placements.begin()));
}

std::string counts_line(const ProofReport& proof) {
  const std::vector<std::size_t>& first = proof.counts.begin()->second;
  if (proof.in_chunks) return fmt::format("every count that {} divides", first[0]);
  std::size_t fewest = SIZE_MAX;
  std::size_t most = 0;
  std::size_t largest = 0;
  bool same = true;
  for (const auto& [world, counts] : proof.counts) {
    fewest = std::min(fewest, counts.size());
    most = std::max(most, counts.size());
    largest = std::max(largest, counts.back());
    same = same && counts == first;
  }
  if (!same) {
    return fmt::format("{} to {} counts for each world, up to {}; --json lists them", fewest, most,
                       with_commas(largest));
  }
  std::vector<std::string> words;
  words.reserve(first.size());
  for (const std::size_t count : first) words.push_back(std::to_string(count));
  return (first.size() > 1 ? "counts " : "count ") + joined(words);
}

std::string proved_traffic_line(const ProofReport::Traffic& traffic, bool in_chunks) {
  const auto span = [&](std::uint64_t Claim::*part, const char* noun) {
    const auto [least, most] =
        std::minmax_element(traffic.sent.begin(), traffic.sent.end(),
                            [&](const Claim& a, const Claim& b) { return a.*part < b.*part; });
    const std::string top = counted((*most).*part, noun);
    return (*least).*part == (*most).*part ? top : with_commas((*least).*part) + " to " + top;
  };
  const char* unit = in_chunks ? "chunk" : "element";
  return fmt::format("{} of {} on {}: {}, and each rank sends {} in {}",
                     name_of(traffic.shape.collective), counted(traffic.shape.count, unit),
                     counted(traffic.sent.size(), "rank"), counted(traffic.steps, "step"),
                     span(&Claim::elements, unit), span(&Claim::messages, "message"));
}

}  // namespace

std::string describe(const Shape& shape, bool in_chunks) {
  return fmt::format("{}  {}  {}  {}{}", name_of(shape.collective),
                     counted(static_cast<std::size_t>(shape.world), "rank"),
                     counted(shape.count, in_chunks ? "chunk" : "element"),
                     placement(shape.in_place),
                     is_rooted(shape.collective) ? fmt::format("  root {}", shape.root) : "");
}

std::vector<std::string> proof_lines(const ProofReport& proof) {
  std::vector<std::string> lines;
  if (proof.cases == 0) return lines;
  for (const ProofStatus status :
       {ProofStatus::proved, ProofStatus::failed, ProofStatus::not_reached}) {
    std::vector<std::string> names;
    for (const auto& [obligation, found] : proof.obligations) {
      if (found == status) names.push_back(name_of(obligation));
    }
    if (!names.empty()) lines.push_back(name_of(status) + ": " + joined(names));
  }
  lines.push_back(scope_line(proof));
  lines.push_back(counts_line(proof));
  if (!proof.traffic.empty())
    lines.push_back(proved_traffic_line(proof.traffic.back(), proof.in_chunks));
  return lines;
}

std::string proof_legend(bool with_files) {
  const Table meanings{
      {"  bounds", "every range is inside its buffer; out of place, the input is never written"},
      {"  matching", "every send meets a receive of the same length"},
      {"  progress", with_files ? "no deadlock, with no buffering; in a file, with the runtime's"
                                : "no deadlock, even with no buffering"},
      {"  races", "no access to memory is unordered with a write to it"},
      {"  provenance", "each output element holds just the inputs that it should, once each"},
      {"  replica-identity", "all ranks reduce in one order, and so hold the same bits"},
      {"  traffic", "each rank sends what the algorithm claims, in the steps that it claims"}};
  return "What is proved holds for every input, type, operator and interleaving, but only at the "
         "worlds and\ncounts named:\n" +
         format_table(meanings);
}

}  // namespace lockstep
