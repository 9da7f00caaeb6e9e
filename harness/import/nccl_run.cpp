#include "harness/import/nccl_run.hpp"

#include <cmath>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "harness/import/nccl_identity.hpp"

namespace lockstep {
namespace {

constexpr double giga = 1e9;

std::optional<DType> known_type(std::string_view type) {
  if (type == "char") return DType::i8;
  const Spellings& known = spellings(DType{});
  for (const auto& [alias, name] : known.aliases) {
    if (type == alias) return parse<DType>(name);
  }
  return contains(known.names, type) ? std::optional(parse<DType>(type)) : std::nullopt;
}

/// Returns the largest error that nccl-tests accepted, in the versions that printed an error
/// instead of a count of wrong elements. It allowed a fixed amount for each addition.
double allowed_deviation(const std::string& type, int ranks) {
  const DType dtype = known_type(type).value_or(DType::f16);
  const double each = !is_float(dtype)      ? 0
                      : dtype == DType::f64 ? 1e-12
                      : dtype == DType::f32 ? 1e-5
                                            : 1e-2;
  return each * std::max(ranks - 1, 1);
}

/// Returns the unit of a run's times, in seconds. If the table has no header, its bandwidths show
/// whether that is milliseconds or microseconds.
double time_unit_of(const NcclRun& run) {
  if (run.unit) return *run.unit;
  for (const NcclRow& row : run.rows) {
    const NcclFigures& figures = row.figures[0];
    if (figures.algbw.value < 0.05) continue;
    return static_cast<double>(row.bytes) / (figures.algbw.value * giga) > 3e-5 * figures.time.value
               ? 1e-3
               : 1e-6;
  }
  return 1e-6;
}

/// The bounds on the share of a row's size that its algbw counts, given their rounding.
struct CountedShare {
  double least;
  double most;

  bool overlaps(const CountedShare& other) const {
    return least <= other.most * 1.01 && other.least <= most * 1.01;
  }
};

CountedShare counted_share(const NcclRow& row, const NcclFigures& figures, double unit) {
  const auto least = [](PrintedNumber n) { return std::max(n.value - n.rounding, 0.0); };
  const auto most = [](PrintedNumber n) { return n.value + n.rounding; };
  const double scale = giga * unit / static_cast<double>(row.bytes);
  return {least(figures.algbw) * least(figures.time) * scale,
          most(figures.algbw) * most(figures.time) * scale};
}

Machine machine_of(const NcclRun& run) {
  std::set<std::string> models;
  std::set<std::string> hosts;
  for (const NcclRun::Device& device : run.devices) {
    if (!device.model.empty()) models.insert(device.model);
    hosts.insert(device.host);
  }
  Machine machine;
  if (!models.empty()) {
    machine.hardware = printable(fmt::format(
        "{}, {}", joined({models.begin(), models.end()}, " and "), counted(hosts.size(), "node")));
  }
  if (hosts.empty() || *hosts.begin() == "localhost") return machine;
  machine.host = printable(hosts.begin()->substr(0, 80));
  if (hosts.size() > 1) machine.host += ".." + printable(hosts.rbegin()->substr(0, 80));
  return machine;
}

/// Converts the rows of one run to sweeps, and checks them against each other and the footer.
class SweepBuilder {
 public:
  SweepBuilder(const NcclRun& run, LogContext& log)
      : run_(run), log_(log), identity_(identify_run(run, log)), unit_(time_unit_of(run)) {}

  void add_sweeps() {
    for (const NcclRow& row : run_.rows) {
      for (const NcclFigures& figures : row.figures) add(row, figures);
    }
    const bool shown_in_a_row = std::any_of(
        sweeps_.begin(), sweeps_.end(), [](const Sweep& s) { return s.verdict == Status::fail; });
    if (run_.footer_failed && !shown_in_a_row) {
      log_.warn(run_.line, "the footer says that results were wrong, though no row shows it");
      for (Sweep& sweep : sweeps_) {
        sweep.verdict = Status::fail;
        for (Measurement& measurement : sweep.measurements) measurement.wrong.reset();
      }
    }
    if (disagreeing_ > 0) {
      log_.warn(first_disagreeing_,
                fmt::format("time and bandwidth disagree, in {}; the {} is used",
                            counted(disagreeing_, "figure"),
                            run_.shows_cpu_time ? "time is the CPU's, so the bandwidth" : "time"));
    }
    check_footer();
    for (Sweep& sweep : sweeps_) {
      if (!sweep.measurements.empty()) log_.results.sweeps.push_back(std::move(sweep));
    }
  }

 private:
  Sweep& sweep_for(const NcclRow& row) {
    const auto dtype = known_type(row.type);
    const std::string& collective = identity_.collective;
    const bool reduces = is_reduction(collective) && !row.op.empty();
    const std::pair<std::string, std::string> key(dtype ? name_of(*dtype) : row.type,
                                                  reduces ? row.op : "none");
    const auto [place, is_new] = sweep_indices_.try_emplace(key, sweeps_.size());
    if (!is_new) return sweeps_[place->second];
    Sweep& sweep = sweeps_.emplace_back(log_.new_sweep(run_.line, "nccl", run_.time));
    sweep.collective = collective;
    sweep.ranks = identity_.ranks;
    std::tie(sweep.dtype, sweep.op) = key;
    sweep.over_ranks = run_.over_ranks;
    sweep.complete = run_.has_footer;
    sweep.verdict = run_.has_footer ? Status::pass : Status::skipped;
    sweep.machine = machine_;
    return sweep;
  }

  void add(const NcclRow& row, const NcclFigures& figures) {
    Sweep& sweep = sweep_for(row);
    std::optional<std::uint64_t> wrong = wrong_elements(row, figures);
    if (figures.differing_bits > 0) {
      wrong = std::max<std::uint64_t>(wrong.value_or(0), 1);
      if (!std::exchange(has_differing_bits_, true)) {
        log_.warn(row.line, fmt::format("at {}, repeats of the same call differ in {:.0f} bits",
                                        byte_size(row.bytes), figures.differing_bits));
      }
    }
    if (wrong.value_or(0) > 0) sweep.verdict = Status::fail;
    const double bus_bytes =
        static_cast<double>(row.bytes) * bus_factor(sweep.collective, sweep.ranks);
    PrintedNumber time{figures.time.value * unit_, figures.time.rounding * unit_};
    const PrintedNumber bus{figures.busbw.value * giga, figures.busbw.rounding * giga};
    if (time.value > 1e9 || time.value < (row.bytes > 0 ? 1e-12 : 0))
      return log_.warn(row.line, "a time is impossibly short or long, and is left out");

    const double fastest =
        time.value > time.rounding ? bus_bytes / (time.value - time.rounding) : HUGE_VAL;
    const bool agree = row.bytes == 0 || (bus.value - bus.rounding <= fastest * 1.002 &&
                                          bus.value + bus.rounding >=
                                              bus_bytes / (time.value + time.rounding) * 0.998);
    if (!agree && disagreeing_++ == 0) first_disagreeing_ = row.line;
    if (!agree && run_.shows_cpu_time && bus.value > 0 && bus_bytes > 0)
      time = {bus_bytes / bus.value, bus_bytes / bus.value * bus.rounding / bus.value};

    Measurement& m = sweep.add(row.bytes, figures.in_place, time.value);
    // The log rounds both figures. The time is more precise at small sizes, and the bandwidth at
    // long times, so the printed bandwidth is used where the computed one is outside its rounding.
    if (agree && m.busbw > 0 && bus.value > 0 && std::abs(m.busbw - bus.value) > bus.rounding) {
      m.algbw *= bus.value / m.busbw;
      m.busbw = bus.value;
    }
    m.wrong = wrong;
    m.rounding = time.rounding;
    m.line = row.line;
    if (figures.p99) m.p99 = *figures.p99 * unit_;
    bandwidths_.push_back(m.busbw / giga);
  }

  std::optional<std::uint64_t> wrong_elements(const NcclRow& row,
                                              const NcclFigures& figures) const {
    if (!figures.wrong || (run_.validated == false && *figures.wrong == 0)) return std::nullopt;
    if (!run_.shows_deviation)
      return static_cast<std::uint64_t>(std::ceil(std::min(std::abs(*figures.wrong), 1e18)));
    if (run_.has_footer && !run_.footer_failed && std::isfinite(*figures.wrong)) return 0;
    // The log does not say how many elements were wrong, so 1 stands for at least one.
    return *figures.wrong > allowed_deviation(row.type, identity_.ranks) ? 1 : 0;
  }

  void check_footer() const {
    if (!run_.has_footer) {
      log_.warn(run_.rows.back().line, "the run stops here, with no footer" +
                                           (run_.failure.empty() ? "" : ": " + run_.failure));
    } else if (run_.average_busbw && !bandwidths_.empty() &&
               std::abs(mean(bandwidths_) - *run_.average_busbw) >
                   0.005 * (1 + *run_.average_busbw)) {
      log_.warn(run_.line, fmt::format("the rows average {:.6g} GB/s and the footer says {:.6g}: "
                                       "some are missing or were changed",
                                       mean(bandwidths_), *run_.average_busbw));
    }
  }

  const NcclRun& run_;
  LogContext& log_;
  RunIdentity identity_;
  double unit_;
  Machine machine_ = machine_of(run_);
  std::vector<Sweep> sweeps_;
  /// The index in `sweeps_` for each type and operator.
  std::map<std::pair<std::string, std::string>, std::size_t> sweep_indices_;
  std::vector<double> bandwidths_;
  std::size_t disagreeing_ = 0;
  int first_disagreeing_ = 0;
  bool has_differing_bits_ = false;
};

}  // namespace

std::size_t size_of_logged_type(std::string_view type) {
  if (const auto known = known_type(type)) return size_of(*known);
  return type.starts_with("f8") || type.starts_with("fp8") ? 1 : 0;
}

bool figures_fit(const NcclRun& run, const NcclRow& row, const NcclFigures& figures) {
  if (size_of_logged_type(row.type) == 0 && row.count > 0 && row.bytes % row.count != 0)
    return false;
  if (run.shows_cpu_time) return true;
  if (row.bytes == 0) return figures.algbw.value == 0;
  const auto fits = [&](double unit) {
    const CountedShare share = counted_share(row, figures, unit);
    if (share.overlaps({1, 1})) return true;
    // Some tests leave a rank's own chunk out of the bandwidth, and then do so in every row.
    const CountedShare usual{0.5, 1};
    if (run.rows.empty() || run.rows.back().bytes == 0) return share.overlaps(usual);
    const CountedShare last = counted_share(run.rows.back(), run.rows.back().figures[0], unit);
    return share.overlaps(last) && (share.overlaps(usual) || !last.overlaps(usual));
  };
  return fits(run.unit.value_or(1e-6)) || (!run.unit && fits(1e-3));
}

void import_nccl_run(const NcclRun& run, LogContext& log) {
  if (!run.rows.empty()) return SweepBuilder(run, log).add_sweeps();
  if (run.footer_failed) log.results.shows_wrong_results = true;
  log.warn(run.line,
           fmt::format("this run{} has no rows{}", run.program.empty() ? "" : " of " + run.program,
                       run.footer_failed      ? ", but its footer says that results were wrong"
                       : !run.failure.empty() ? ": " + run.failure
                       : run.has_footer       ? ""
                                              : ": it was cut off"));
  log.results.lost_runs = true;
}

}  // namespace lockstep
