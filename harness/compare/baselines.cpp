#include "harness/compare/baselines.hpp"

#include <map>

#include <fmt/core.h>

namespace lockstep {
namespace {

template <class Field>
std::set<Field> distinct_values(const std::vector<const Series*>& all, Field Series::*field) {
  std::set<Field> values;
  for (const Series* series : all) values.insert(series->*field);
  return values;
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

/// Returns the readings of each run that has all of these sizes.
std::vector<std::vector<Reading>> runs_with_all(const std::vector<const Series*>& all,
                                                const std::map<SizeKey, Readings>& sizes) {
  std::vector<std::vector<Reading>> runs;
  for (const Series* series : all) {
    std::vector<Reading> readings;
    for (const auto& [key, unused] : sizes) {
      const auto found = series->readings.find(key);
      if (found != series->readings.end()) readings.push_back(found->second);
    }
    if (readings.size() == sizes.size()) runs.push_back(std::move(readings));
  }
  return runs;
}

class Comparer {
 public:
  Comparer(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
           const ComparisonRules& rules)
      : new_(series_of(candidate, "the new run", rules.reference)),
        result_{.rules = rules, .cut_off = !candidate.is_complete()} {
    for (const auto& [name, results] : baselines) {
      for (Series& series : series_of(results, name, rules.reference)) {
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
    if (candidate.busy_cores && rules.reference.empty())
      warn("the new run was timed on a busy machine");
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
    decide_changes();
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
    std::set<std::uint64_t> lacking;
    std::set<std::uint64_t> added;
    std::erase_if(by_size, [&](const auto& entry) {
      const auto& [key, both] = entry;
      if (both.candidates.empty()) lacking.insert(key.second);
      if (both.baselines.empty()) added.insert(key.second);
      return both.candidates.empty() || both.baselines.empty();
    });
    if (!lacking.empty()) {
      result_.missing.push_back(ours.name() + ": " +
                                (ours.sweep != nullptr ? list_sizes(lacking) : "all of it"));
    }
    if (!added.empty()) warn(ours.name() + " has no baseline at " + list_sizes(added));
    if (by_size.empty()) return;

    Differences& found = differences_.emplace_back(Differences{differences_of(by_size)});
    const auto old_runs = runs_with_all(baselines, by_size);
    const auto new_runs = runs_with_all(repeats, by_size);
    if (by_size.size() > 1 && !old_runs.empty() && !new_runs.empty())
      found.whole = difference_of_whole(old_runs, new_runs, found.sizes);
    result_.runs.push_back(
        {.target = ours.target,
         .description = ours.description,
         .sweep = ours.sweep != nullptr ? std::optional(ours.sweep->identity()) : std::nullopt,
         .sizes = std::vector<ComparedSize>(by_size.size()),
         .sizes_in_whole = by_size.size()});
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

  /// The tests come last, because each one's level depends on how many there are.
  void decide_changes() {
    DifferenceTest of_size(result_.rules.level_for_a_size(result_.count()), result_.rules);
    DifferenceTest of_sweep(result_.rules.level_for_a_sweep(result_.runs.size()), result_.rules);
    for (auto run = result_.runs.begin(); const auto& [sizes, whole] : differences_) {
      std::ranges::transform(sizes, run->sizes.begin(),
                             [&](const Difference& size) { return of_size.decide(size); });
      if (whole) run->whole = of_sweep.decide(*whole);
      if (std::ranges::any_of(sizes, [](const Difference& size) { return size.dof == 0; }))
        warn("some sizes have no estimate of noise, so --min-effect alone judges them");
      ++run;
    }
  }

  struct Differences {
    std::vector<Difference> sizes;
    std::optional<Difference> whole{};
  };

  std::vector<Series> old_;
  std::vector<Series> new_;
  std::map<std::string, std::vector<const Series*>> old_by_work_;
  std::map<std::string, std::vector<const Series*>> new_by_work_;
  std::set<const Series*> used_;
  std::set<std::string> warned_;
  Comparison result_;
  std::vector<Differences> differences_;  ///< There is one for each of the result's runs.
};

}  // namespace

Comparison compare(const std::vector<NamedResults>& baselines, const SpeedResults& candidate,
                   const ComparisonRules& rules) {
  return Comparer(baselines, candidate, rules).run();
}

}  // namespace lockstep
