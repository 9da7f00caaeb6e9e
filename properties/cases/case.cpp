#include "properties/cases/case.hpp"

#include <fmt/core.h>

#include "collectives/support/random.hpp"
#include "trainers/job/sampler.hpp"

namespace lockstep {
namespace {

std::string number_list(const std::vector<std::size_t>& numbers, std::string_view separator) {
  std::vector<std::string> words;
  words.reserve(numbers.size());
  for (const std::size_t number : numbers) words.push_back(std::to_string(number));
  return joined(words, separator);
}

std::string describe(const TrainingCase& training, int ranks) {
  const auto& [job, settings] = training;
  std::vector<std::string> parts{
      "train",
      fmt::format("{} {} {}", name_of(job.dtype), name_of(job.model.kind),
                  number_list(job.model.widths, "-")),
      name_of(job.optimizer.kind),
      name_of(settings.strategy),
      counted(static_cast<std::size_t>(ranks), "rank"),
      fmt::format("{} in batches of {}", counted(job.rows, "row"), job.sampler.batch)};
  if (job.sampler.epochs > 1) parts.push_back(counted(job.sampler.epochs, "epoch"));
  if (job.sampler.remainder != Remainder::exact) parts.push_back(name_of(job.sampler.remainder));
  if (job.optimizer.clip_norm > 0) parts.emplace_back("clipped");
  if (settings.accumulate > 1) parts.push_back(fmt::format("accumulate {}", settings.accumulate));
  if (!settings.shards.empty()) parts.push_back("shards " + number_list(settings.shards, ","));
  if (!settings.run_out.empty()) parts.emplace_back("a rank runs out of data");
  if (settings.lossy) parts.push_back(describe(*settings.lossy));
  return joined(parts, "  ");
}

std::string describe_simulation(const Case& tried) {
  const Call& last = tried.calls.back();
  const auto before = std::find_if(tried.calls.rbegin(), tried.calls.rend(), [&](const Call& call) {
    return call.machine_seed != last.machine_seed;
  });
  std::string text = fmt::format("on simulated GPUs, with machine seed {}", last.machine_seed);
  if (before != tried.calls.rend())
    return text + fmt::format(" from call {} on", tried.calls.rend() - before + 1);
  return tried.executions() > 1 ? text + ", and no wait between the calls" : text;
}

}  // namespace

const Spellings& spellings(Family) {
  static const Spellings known{
      "input family",
      {"exact", "rounding", "special", "dominant", "lone", "dense", "positive", "negative", "zeros",
       "constant", "level", "stepped", "outliers", "mixed", "limits", "nonfinite"}};
  return known;
}

const Spellings& spellings(Group) {
  static const Spellings known{"communicator", {"world", "duplicate", "reversed", "halves"}};
  return known;
}

const Spellings& spellings(Edge) {
  static const Spellings known{"edge", {"front", "back"}};
  return known;
}

Family Call::suitable_family() const {
  if (is_mpi_only() || effective_op(collective, op) == Op::mulsum) return Family::exact;
  if (!is_lossy()) {
    const bool suits =
        family == Family::rounding ? is_float(type.dtype) : family <= Family::special;
    return suits ? family : Family::exact;
  }
  switch (family) {
    case Family::exact: return Family::dominant;
    case Family::rounding: return Family::dense;
    case Family::special: return Family::mixed;
    default: return family;
  }
}

std::size_t Call::bytes(int world) const {
  return larger_buffer_chunks(collective, world) * count * size_of(type.dtype);
}

std::size_t Case::executions() const {
  std::size_t sum = 0;
  for (const Call& call : calls) sum += call.repeat;
  return sum;
}

std::size_t Case::bytes() const {
  std::size_t largest = 0;
  for (const Call& call : calls) largest = std::max(largest, call.bytes(ranks));
  return largest;
}

bool Case::has_graph() const {
  return std::any_of(calls.begin(), calls.end(), [](const Call& call) { return call.graph; });
}

bool Case::has_strided_view() const {
  return std::ranges::any_of(calls, [](const Call& call) { return call.layout.stride > 1; });
}

sim::Assumption Case::dropped() const {
  for (const Call& call : calls) {
    if (call.dropped != sim::Assumption::none) return call.dropped;
  }
  return sim::Assumption::none;
}

Case with_other_machine_seeds(Case tried, std::uint64_t salt) {
  for (Call& call : tried.calls) {
    if (call.machine_seed != 0)
      call.machine_seed = 1 + Random(call.machine_seed, salt).up_to(UINT32_MAX - 1);
  }
  return tried;
}

bool make_valid(Case& tried) {
  if (!tried.nodes.empty() && tried.nodes.ranks() != tried.ranks) return false;
  for (Call& call : tried.calls) {
    call.root = is_rooted(call.collective) ? call.root % tried.ranks : 0;
    call.late_rank = call.late_microseconds > 0 ? std::min(call.late_rank, tried.ranks - 1) : 0;
    if (call.in_place) call.layout.input_offset = 0;
    if (call.in_place || call.layout.registered) call.layout.read_only_input = false;
    call.layout.buckets = std::min(call.layout.buckets, std::max<std::size_t>(call.count, 1));
    call.layout.in_flight = std::min(call.layout.in_flight, std::max<std::size_t>(call.count, 1));
    call.family = call.suitable_family();
    if (!call.is_lossy()) call.exponent.reset();
    if (call.repeat == 1) call.graph = false;
  }
  if (!tried.training) return !tried.calls.empty();

  auto& [job, settings] = *tried.training;
  const auto ranks = static_cast<std::size_t>(tried.ranks);
  std::size_t rows =
      std::min(job.sampler.batch, Sampler(job.sampler, job.rows, tried.ranks).length());
  if (rows == 0) return false;
  if (!settings.shards.empty()) {
    settings.shards.resize(ranks);
    for (std::size_t& shard : settings.shards) rows -= shard = std::min(shard, rows);
    settings.shards.back() += rows;
  }
  if (!settings.run_out.empty()) {
    settings.run_out.resize(ranks);
    *std::max_element(settings.run_out.begin(), settings.run_out.end()) = INT32_MAX;
  }
  return true;
}

Membership::Membership(Group group, int ranks, int world_rank)
    : colour(group == Group::halves ? world_rank % 2 : 0),
      size(group == Group::halves ? (ranks + 1 - colour) / 2 : ranks),
      first_(group == Group::reversed ? ranks - 1 : colour),
      stride_(group == Group::halves     ? 2
              : group == Group::reversed ? -1
                                         : 1) {
  rank = (world_rank - first_) / stride_;
}

std::string describe(const Call& call, int ranks) {
  std::vector<std::string> parts{
      name_of(call.collective),
      describe(call.type) + (reduces(call.collective) ? " " + name_of(call.op) : ""),
      counted(static_cast<std::size_t>(ranks), "rank"), counted(call.count, "element"),
      placement(call.in_place)};
  if (is_rooted(call.collective)) parts.push_back(fmt::format("root {}", call.root));
  if (call.family != Family::exact) parts.push_back(name_of(call.family) + " inputs");
  if (call.exponent) parts.back() += fmt::format(" up to 2^{}", *call.exponent);
  if (call.is_lossy()) parts.push_back(describe(*call.lossy));
  if (call.group == Group::duplicate) parts.emplace_back("on a duplicate of the world");
  if (call.group == Group::reversed) parts.emplace_back("on the world in reverse order");
  if (call.group == Group::halves) parts.emplace_back("on the even and the odd ranks apart");
  const Layout& layout = call.layout;
  if (layout.input_offset + layout.output_offset > 0) {
    parts.push_back(fmt::format("offsets {} and {}", layout.input_offset, layout.output_offset));
  }
  if (layout.edge == Edge::back) parts.emplace_back("at the end of a page");
  if (layout.read_only_input) parts.emplace_back("read-only input");
  if (layout.registered) parts.emplace_back("registered buffers");
  if (layout.stride > 1) parts.push_back(fmt::format("a view with stride {}", layout.stride));
  if (layout.buckets > 1) parts.push_back("in " + counted(layout.buckets, "bucket"));
  if (layout.in_flight > 1) parts.push_back(fmt::format("as {} calls in flight", layout.in_flight));
  if (call.late_microseconds > 0) {
    parts.push_back(fmt::format("rank {} late by {} us", call.late_rank, call.late_microseconds));
  }
  if (call.repeat > 1) parts.push_back(with_commas(call.repeat) + " times");
  if (call.graph) parts.emplace_back("in a CUDA graph");
  return joined(parts, "  ");
}

std::vector<std::string> describe(const Case& tried) {
  constexpr std::size_t max_call_lines = 6;
  std::vector<std::string> lines;
  if (tried.training) lines.push_back(describe(*tried.training, tried.ranks));
  const std::size_t hidden = tried.calls.size() - std::min(tried.calls.size(), max_call_lines);
  if (hidden > 0) lines.push_back(fmt::format("after {}:", counted(hidden, "earlier call")));
  for (std::size_t i = hidden; i < tried.calls.size(); ++i) {
    lines.push_back((tried.calls.size() > 1 ? fmt::format("call {}: ", i + 1) : "") +
                    describe(tried.calls[i], tried.ranks));
  }
  if (tried.shuts_down) lines.emplace_back("and then the ranks shut down");
  if (!tried.nodes.empty())
    lines.push_back(
        fmt::format("on {} (--nodes {})", describe(tried.nodes), spelling_of(tried.nodes)));
  if (tried.strict) {
    lines.emplace_back(
        "under strict MPI: no send is buffered, and a receive lands only when completed");
  }
  if (tried.delays)
    lines.emplace_back("with delays between transfers, and wildcards matched awkwardly");
  if (!tried.calls.empty() && tried.calls.back().machine_seed != 0)
    lines.push_back(describe_simulation(tried));
  return lines;
}

std::string describe_size(const Case& tried) {
  const std::string ranks = counted(static_cast<std::size_t>(tried.ranks), "rank");
  if (tried.training) return ranks + " x " + counted(tried.training->job.rows, "row");
  std::size_t count = 0;
  for (const Call& call : tried.calls) count = std::max(count, call.count);
  return ranks + " x " + counted(count, "element") +
         (tried.executions() > 1 ? " x " + counted(tried.executions(), "call") : "");
}

}  // namespace lockstep
