#include "harness/import/nccl_identity.hpp"

#include <bit>
#include <cmath>
#include <utility>

#include <fmt/core.h>

namespace lockstep {
namespace {

constexpr int max_ranks_from_ratio = 64;

/// What a table's columns and figures reveal about its collective, whatever the run is called.
struct TableEvidence {
  bool reduces = false;
  bool rooted = false;
  bool has_root_column = false;
  /// The size in bytes divided by count times element size. It is the world size if the buffer has
  /// a chunk for each rank, and 1 otherwise.
  std::optional<std::uint64_t> chunks{};
  bool checks_out_of_place = false;
  bool checks_in_place = false;
  /// The bounds on the ratio of busbw to algbw that their rounded values allow.
  double min_ratio = 0;
  double max_ratio = HUGE_VAL;

  explicit TableEvidence(const NcclRun& run) {
    for (const NcclRow& row : run.rows) {
      reduces = reduces || (!row.op.empty() && row.op != "none");
      rooted = rooted || row.root.value_or(-1) >= 0;
      has_root_column = has_root_column || row.root;
      if (const std::uint64_t chunk_bytes = row.count * size_of_logged_type(row.type);
          chunk_bytes > 0)
        chunks = row.bytes / chunk_bytes;
      for (const NcclFigures& figures : row.figures) {
        (figures.in_place ? checks_in_place : checks_out_of_place) |= figures.wrong.has_value();
        const PrintedNumber& alg = figures.algbw;
        const PrintedNumber& bus = figures.busbw;
        if (alg.value <= 10 * alg.rounding) continue;
        const double least = (bus.value - bus.rounding) / (alg.value + alg.rounding);
        const double most = (bus.value + bus.rounding) / (alg.value - alg.rounding);
        if (most - least < max_ratio - min_ratio)
          std::tie(min_ratio, max_ratio) = std::pair(least, most);
      }
    }
  }

  bool allows_ratio(double ratio) const {
    return ratio >= min_ratio * (1 - 1e-4) && ratio <= max_ratio * (1 + 1e-4);
  }
};

/// Lists the collectives whose tables would look like this one.
std::vector<std::string> possible_collectives(const NcclRun& run, const TableEvidence& seen) {
  // nccl-tests cannot check sendrecv or alltoall in place, and prints N/A there.
  const bool may_be_unchecked = !seen.checks_in_place;
  const bool may_be_checked = seen.checks_in_place || !seen.checks_out_of_place;
  std::vector<std::string> names;
  const auto add = [&](const char* name, bool fits) {
    if (fits) names.emplace_back(name);
  };
  // Since 2022-08, every table has the root and operator columns. Before that, a table had one only
  // if its collective used it.
  const bool has_all_columns = seen.has_root_column && run.has_op_column && !run.shows_deviation;
  if (seen.chunks.value_or(1) == 1) {
    add("all_reduce", seen.reduces && !seen.rooted && may_be_checked);
    add("reduce", seen.reduces && seen.rooted);
    add("broadcast", !seen.reduces && seen.rooted);
    add("send_recv", !seen.rooted && (has_all_columns || !seen.reduces) && may_be_unchecked &&
                         seen.allows_ratio(1));
  }
  if (seen.chunks.value_or(2) > 1) {
    const bool only_moves = !seen.reduces && !seen.rooted;
    add("reduce_scatter", seen.reduces && !seen.rooted);
    add("all_gather",
        only_moves && (has_all_columns ? may_be_checked : !run.has_op_column || !run.unit));
    add("all_to_all",
        only_moves && (has_all_columns ? may_be_unchecked : run.has_op_column || !run.unit));
    // hypercube_perf prints no rows unless the world is a power of two.
    add("hypercube", only_moves && has_all_columns && seen.allows_ratio(1) &&
                         std::has_single_bit(seen.chunks.value_or(2)));
    add("gather", !seen.reduces && seen.rooted);
    add("scatter", !seen.reduces && seen.rooted);
  }
  return names;
}

std::string find_collective(const NcclRun& run, const TableEvidence& seen, LogContext& log) {
  const std::vector<std::string> possible = possible_collectives(run, seen);
  const std::string& hint = log.hints.collective;
  std::string named = run.program.substr(0, run.program.rfind("_perf"));
  if (!named.empty()) {
    try {
      named = parse_logged_collective(named);
    } catch (const UsageError&) {
      // A renamed program tells us nothing. But another test of nccl-tests, such as alltoallv_perf,
      // is imported under its own name.
      if (!run.program_is_certain || !run.program.ends_with("_perf")) named.clear();
    }
  }
  if (!named.empty() && (run.program_is_certain || contains(possible, named))) return named;
  if (possible.size() == 1 && (hint.empty() || hint == possible[0])) return possible[0];
  if (!hint.empty() && (possible.empty() || contains(possible, hint))) return hint;
  if (possible.size() == 1) {
    log.warn(run.line,
             fmt::format("this run's columns are those of {}, not {}", possible[0], hint));
    return possible[0];
  }
  log.refuse(
      run.line,
      fmt::format("the log does not name this run's collective{}; give it with --collective",
                  possible.empty() ? "" : ", and its figures fit " + joined(possible, " or ")));
}

/// Returns the world size according to the log's list of devices, or 0 if it has no such list.
int listed_ranks(const NcclRun& run) {
  if (run.devices.empty()) return 0;
  std::set<int> groups;
  int end = 0;
  for (const NcclRun::Device& device : run.devices) {
    groups.insert(device.group);
    end = std::max(end, device.rank + 1);
  }
  // The JSON may list only the first device of each process.
  end = (end + run.ranks_per_process - 1) / run.ranks_per_process * run.ranks_per_process;
  return std::max(1, end / static_cast<int>(groups.size()));
}

int find_ranks(const NcclRun& run, const TableEvidence& seen, const std::string& collective,
               LogContext& log) {
  const auto fits = [&](int ranks) {
    if (seen.chunks.value_or(1) > 1) return *seen.chunks == static_cast<std::uint64_t>(ranks);
    return collective != "all_reduce" || seen.allows_ratio(bus_factor(collective, ranks));
  };
  const int listed = listed_ranks(run);
  const std::optional<int>& hint = log.hints.ranks;
  int known = listed > 0 && fits(listed) ? listed : 0;
  if (known == 0 && seen.chunks.value_or(1) > 1 && *seen.chunks <= 1 << 24)
    known = static_cast<int>(*seen.chunks);
  if (known == 0 && listed == 0 && collective == "all_reduce") {
    for (int ranks = 2; ranks <= max_ranks_from_ratio; ++ranks) {
      if (fits(ranks) && !fits(ranks - 1) && !fits(ranks + 1)) known = ranks;
    }
  }
  if (known > 0 && hint && *hint != known)
    log.warn(run.line,
             fmt::format("this run shows {} ranks, so --ranks {} is not used", known, *hint));
  if (known > 0) return known;
  if (hint) return *hint;
  log.refuse(run.line, listed == 0
                           ? "the log does not say how many ranks ran; give that with --ranks"
                           : fmt::format("the log lists {} ranks, which does not fit its "
                                         "bandwidths; give the number with --ranks",
                                         listed));
}

}  // namespace

RunIdentity identify_run(const NcclRun& run, LogContext& log) {
  const TableEvidence seen(run);
  std::string collective = find_collective(run, seen, log);
  const int ranks = find_ranks(run, seen, collective, log);
  return {std::move(collective), ranks};
}

}  // namespace lockstep
