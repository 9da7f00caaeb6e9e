#pragma once

#include <map>

#include "properties/cases/sweep.hpp"
#include "properties/findings/finding.hpp"
#include "properties/judges/judge.hpp"
#include "properties/observe/runner.hpp"

namespace lockstep {

struct Tally {
  std::size_t cases = 0;
  std::size_t skipped = 0;
  std::size_t failed = 0;
};

/// What the cases that really ran had in them.
struct Coverage {
  std::map<Stage, std::size_t> stages{};
  std::set<int> worlds{};
  std::set<Collective> collectives{};
  std::set<NamedType> types{};
  std::set<Op> ops{};
  std::set<std::size_t> counts{};
  std::size_t largest_bytes = 0;
  std::size_t calls = 0;
  std::size_t in_place_calls = 0;
  std::size_t longest_run = 0;
  std::size_t strict_cases = 0;
  bool whole_sweep = false;  ///< Every case of the sweep that the target supports has run.
  bool traffic_limit_checked = false;
  Judged judged{};
  CompletedCalls completed{};
};

/// What the ranks sent in one all-reduce.
struct TrafficSample {
  std::size_t bytes = 0;
  std::vector<std::uint64_t> sent_bytes{};  ///< By rank.
  bool monitored = false;                   ///< Read from the MPI library's monitoring.
  std::vector<Traffic> sent{};              ///< By rank and peer.
};

struct CheckReport {
  std::size_t cases = 0;
  /// Those that moved data between ranks, or on one rank if no more were asked for. With none, the
  /// check has shown nothing.
  std::size_t nontrivial_cases = 0;
  std::map<std::string, std::size_t> skips{};  ///< By reason.
  std::map<Property, Tally> properties{};
  Coverage coverage{};
  std::vector<TrafficSample> traffic{};
  std::vector<Finding> findings{};
  double seconds = 0;

  /// Adds a case that ran to the tallies.
  void count(const Verdict& verdict);
  /// What the scope names, and no case has judged. Each is a few words.
  std::vector<std::string> unjudged(const Scope& scope) const;
  std::size_t skipped_cases() const;
};

/// Gets the report so far, the present world size, and whether a failure is being looked into.
using CheckProgress = std::function<void(const CheckReport&, int world, bool investigating)>;

/// For each world size: the sweep, then random cases. It adds to the report's findings. If this
/// throws, `report` holds all that was found until then.
void check(Runner& runner, const Scope& scope, CheckReport& report,
           const CheckProgress& progress = {});

}  // namespace lockstep
