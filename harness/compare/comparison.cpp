#include "harness/compare/comparison.hpp"

#include <cmath>
#include <map>

#include <fmt/core.h>

namespace lockstep {
namespace {

/// Identifies a measurement in a sweep: whether it is in place, and its size in bytes.
using SizeKey = std::pair<bool, std::uint64_t>;

/// The parts of a sweep, or of one training configuration, that a comparison needs.
struct Series {
  std::string target{};
  /// What was timed, without the target. For a sweep, it leaves out the world too.
  std::string work{};
  int ranks = 0;
  std::string description{};
  Status verdict = Status::pass;
  Machine machine{};
  bool imported = false;
  const Sweep* sweep = nullptr;
  std::string file{};
  std::vector<std::pair<SizeKey, Reading>> readings{};

  std::string name() const { return target + "   " + description; }
};

std::vector<Series> series_of(const SpeedResults& results, const std::string& file) {
  std::vector<Series> all;
  for (const Sweep& sweep : results.sweeps) {
    Series& series = all.emplace_back(Series{
        sweep.target, joined({sweep.collective, sweep.dtype, sweep.op}) + sweep.describe_variant(),
        sweep.ranks, sweep.describe(), sweep.verdict, sweep.machine, results.imported, &sweep,
        file});
    for (const Measurement& m : sweep.measurements) {
      // A call with no data may return at once, so its time is only that of the benchmark's loop.
      if (m.bytes > 0)
        series.readings.push_back(
            {{m.in_place, m.bytes}, {m.seconds, m.samples, m.probes, m.rounding}});
    }
  }
  for (const TrainingMeasurement& m : results.training) {
    Series& series = all.emplace_back(Series{m.target, m.describe(), m.ranks, m.describe(),
                                             m.verdict, m.machine, false, nullptr, file});
    if (m.verdict == Status::pass)
      series.readings.push_back({{}, {m.seconds, m.samples, m.probes}});
  }
  return all;
}

template <class Field>
std::set<Field> distinct_values(const std::vector<const Series*>& all, Field Series::*field) {
  std::set<Field> values;
  for (const Series* series : all) values.insert(series->*field);
  return values;
}

double median_time(const std::vector<Reading>& runs) {
  std::vector<double> times;
  times.reserve(runs.size());
  for (const Reading& run : runs) times.push_back(run.seconds);
  return median(times);
}

std::string list_sizes(const std::set<std::uint64_t>& sizes) {
  if (sizes.size() > 6) {
    return fmt::format("{} from {} to {}", counted(sizes.size(), "size"), byte_size(*sizes.begin()),
                       byte_size(*sizes.rbegin()));
  }
  std::vector<std::string> names;
  names.reserve(sizes.size());
  for (const std::uint64_t bytes : sizes) names.push_back(byte_size(bytes));
  return joined(names);
}

class Comparer {
 public:
  Comparer(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
           const ComparisonRules& rules)
      : new_(series_of(candidate, "the new run")),
        result_{.rules = rules, .cut_off = !candidate.is_complete()} {
    for (const auto& [name, results] : baselines) {
      for (Series& series : series_of(results, name)) {
        if (series.verdict == Status::fail) {
          warn(fmt::format("{}: {} has wrong results, so it is not used as a baseline", name,
                           series.name()));
        } else if (!series.readings.empty()) {
          old_.push_back(std::move(series));
        }
      }
    }
    for (const Series& series : old_) old_by_work_[series.work].push_back(&series);
    for (const Series& series : new_) {
      new_by_work_[series.work].push_back(&series);
      if (series.verdict == Status::fail && !contains(result_.wrong, series.name()))
        result_.wrong.push_back(series.name());
    }
    if (candidate.is_wrong() && result_.wrong.empty()) result_.wrong.emplace_back("the new run");
  }

  Comparison run() {
    std::map<std::string, std::vector<const Series*>> repeats;
    for (const Series& series : new_) repeats[series.name()].push_back(&series);
    for (const Series& series : new_) {
      if (repeats[series.name()][0] == &series) compare_series(repeats[series.name()]);
    }
    std::set<std::string> absent;
    for (const Series& series : old_) {
      if (!used_.contains(&series) && absent.insert(series.name()).second)
        result_.missing.push_back(series.name() + ": all of it");
    }
    if (result_.count() == 0 && result_.wrong.empty() && !result_.cut_off) refuse_disjoint_runs();
    classify_changes();
    return std::move(result_);
  }

 private:
  void warn(const std::string& message) {
    if (warned_.insert(message).second) result_.warnings.push_back(message);
  }

  /// Refuses to compare runs that differ in this way, or only warns under --force.
  void refuse_unless_forced(const std::string& difference) {
    if (!result_.rules.force) throw UsageError(difference + "; --force compares them anyway");
    warn(difference);
  }

  /// Finds the baselines that timed the same work with the same target and world. If each side has
  /// only one target, or only one world, the two are paired even if they differ, so that the
  /// difference is reported.
  std::vector<const Series*> baselines_of(const Series& ours) {
    std::vector<const Series*> found = old_by_work_[ours.work];
    std::vector<const Series*> new_peers = new_by_work_[ours.work];
    const auto narrow = [&](auto field) {
      const auto differs = [&](const Series* other) { return other->*field != ours.*field; };
      const bool one_on_each_side = distinct_values(found, field).size() == 1 &&
                                    distinct_values(new_peers, field).size() == 1;
      if (!one_on_each_side) std::erase_if(found, differs);
      std::erase_if(new_peers, differs);
    };
    narrow(&Series::target);
    narrow(&Series::ranks);
    for (const Series* theirs : found) require_alike(ours, *theirs);
    return found;
  }

  void require_alike(const Series& ours, const Series& theirs) {
    const auto differ = [&](const char* what, const std::string& before, const std::string& now) {
      if (before == now) return;
      refuse_unless_forced(
          fmt::format("the {}: {} has {}, and the new run {}", what, theirs.file, before, now));
    };
    const auto origin = [](const Series& s) {
      return s.imported ? "times from a log" : "times measured by Lockstep";
    };
    differ("worlds differ", counted(static_cast<std::size_t>(theirs.ranks), "rank"),
           counted(static_cast<std::size_t>(ours.ranks), "rank"));
    differ("timing methods differ", origin(theirs), origin(ours));
    if (ours.imported && theirs.imported && ours.sweep != nullptr && theirs.sweep != nullptr)
      differ("times differ in kind", describe(theirs.sweep->over_ranks),
             describe(ours.sweep->over_ranks));
    if (ours.machine.hardware.empty() || theirs.machine.hardware.empty()) {
      warn("a log does not name its hardware, which is taken to be the same");
    } else {
      differ("hardware differs", theirs.machine.hardware, ours.machine.hardware);
    }
    differ("targets differ", theirs.target, ours.target);
    if (ours.machine.oversubscribed) warn("the new run has more ranks than cores or GPUs");
  }

  /// Compares one series of the new run with its baselines. A log may hold it several times.
  void compare_series(const std::vector<const Series*>& repeats) {
    const Series& ours = *repeats[0];
    const std::vector<const Series*> baselines = baselines_of(ours);
    used_.insert(baselines.begin(), baselines.end());
    if (contains(result_.wrong, ours.name())) return;
    if (baselines.empty()) return warn(ours.name() + " has no baseline");

    std::map<SizeKey, Readings> by_size;
    for (const Series* series : baselines) {
      for (const auto& [key, reading] : series->readings) by_size[key].baselines.push_back(reading);
    }
    for (const Series* series : repeats) {
      for (const auto& [key, reading] : series->readings)
        by_size[key].candidates.push_back(reading);
    }
    ComparedRun run{ours.target, ours.description, ours.sweep};
    std::set<std::uint64_t> lacking;
    std::set<std::uint64_t> added;
    for (const bool in_place : {false, true}) {
      std::vector<Readings> curve;
      const std::size_t first = run.sizes.size();
      for (auto& [key, both] : by_size) {
        if (key.first != in_place) continue;
        if (both.candidates.empty() || both.baselines.empty()) {
          (both.candidates.empty() ? lacking : added).insert(key.second);
          continue;
        }
        const double machine = correct_for_machine(both);
        curve.push_back(both);
        run.sizes.push_back({key.second, in_place, median_time(both.baselines),
                             median_time(both.candidates), both.baselines.size(), machine});
      }
      const std::vector<Noise> noise = estimate_noise(curve);
      for (std::size_t i = 0; i < noise.size(); ++i) run.sizes[first + i].noise = noise[i];
    }
    if (!lacking.empty()) {
      result_.missing.push_back(ours.name() + ": " +
                                (ours.sweep != nullptr ? list_sizes(lacking) : "all of it"));
    }
    if (!added.empty()) warn(ours.name() + " has no baseline at " + list_sizes(added));
    if (!run.sizes.empty()) result_.runs.push_back(std::move(run));
  }

  [[noreturn]] void refuse_disjoint_runs() const {
    const auto first = [](const std::vector<Series>& all) {
      return all.empty() ? "nothing to compare"
                         : all[0].name() + (all.size() > 1 ? " and more" : "");
    };
    throw UsageError(fmt::format(
        "the baselines and the new run have no size in common: they have {}, and it has {}",
        first(old_), first(new_)));
  }

  /// Decides which sizes changed. Each gets a one-sided t test, and Holm's method limits the chance
  /// of any false alarm among them.
  void classify_changes() {
    std::vector<std::pair<double, ComparedSize*>> tests;
    for (ComparedRun& run : result_.runs) {
      for (ComparedSize& size : run.sizes) tests.emplace_back(p_value_of(size), &size);
    }
    std::stable_sort(tests.begin(), tests.end(),
                     [](const auto& a, const auto& b) { return a.first < b.first; });
    const double least = result_.rules.min_effect;
    std::size_t remaining = tests.size();
    bool significant = true;
    std::map<double, double> critical;  // The critical value of t, by degrees of freedom.
    for (const auto& [p_value, size] : tests) {
      const double level = result_.rules.false_alarm_rate / static_cast<double>(remaining);
      significant = significant && p_value <= level;
      const Noise& noise = size->noise;
      const bool unknown = noise.source == Noise::Source::none;
      const auto [t, is_new] = critical.try_emplace(noise.dof, 0);
      if (is_new && !unknown) {
        t->second = t_upper_quantile(
            result_.rules.false_alarm_rate / static_cast<double>(tests.size()), noise.dof);
      }
      size->detectable = std::max(
          least,
          size->machine * std::exp(std::min(t->second * std::sqrt(noise.variance), 20.0)) - 1);
      if (significant) --remaining;
      // The tolerance lets a slowdown of exactly the minimum effect count despite rounding.
      if (size->slowdown() > 0 && size->slowdown() >= least - 1e-9) {
        size->change = significant ? Change::slower : Change::unclear;
      } else if (size->baseline_seconds / size->seconds - 1 > size->detectable) {
        size->change = Change::faster;
      }
      if (unknown) warn("some sizes have no estimate of noise, so --min-effect alone judges them");
    }
  }

  static double p_value_of(const ComparedSize& size) {
    const double change = std::log(size.seconds / size.baseline_seconds / size.machine);
    if (size.noise.source == Noise::Source::none || size.noise.variance == 0)
      return change > 0 ? 0 : 1;
    return t_tail(change / std::sqrt(size.noise.variance), size.noise.dof);
  }

  std::vector<Series> old_;
  std::vector<Series> new_;
  std::map<std::string, std::vector<const Series*>> old_by_work_;
  std::map<std::string, std::vector<const Series*>> new_by_work_;
  std::set<const Series*> used_;
  std::set<std::string> warned_;
  Comparison result_;
};

}  // namespace

const Spellings& spellings(Change /*change*/) {
  static const Spellings known{"change", {"same", "slower", "faster", "unclear"}};
  return known;
}

std::size_t Comparison::count(std::optional<Change> change) const {
  std::size_t total = 0;
  for (const ComparedRun& run : runs) {
    for (const ComparedSize& size : run.sizes) total += !change || size.change == change ? 1 : 0;
  }
  return total;
}

int Comparison::exit_code(bool strict) const {
  if (!wrong.empty() || count(Change::slower) > 0) return exit_violation;
  if (strict && !missing.empty()) return exit_violation;
  if (strict && compared_with_itself) return exit_could_not_run;
  return cut_off && (!missing.empty() || count() == 0) ? exit_could_not_run : exit_ok;
}

Comparison compare(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
                   const ComparisonRules& rules) {
  return Comparer(baselines, candidate, rules).run();
}

}  // namespace lockstep
