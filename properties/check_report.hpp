#pragma once

#include <map>

#include "properties/cases/sweep.hpp"
#include "properties/findings/finding.hpp"
#include "properties/quality.hpp"

namespace lockstep {

/// How many cases judged one property, could not judge it, or broke it.
struct Tally {
  std::size_t cases = 0;
  std::size_t skipped = 0;
  std::size_t failed = 0;
  std::size_t only_warned = 0;  ///< Those of the failed cases that showed no violation of it.
};

/// The first count at which the target's pattern of messages or of kernel launches is another.
struct Threshold {
  int world = 1;
  Nodes nodes{};
  NamedType type{};
  std::size_t count = 0;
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
  std::size_t longest_run = 0;  ///< The most calls that one case made in a row.
  std::size_t strict_cases = 0;
  bool whole_sweep = false;      ///< Every case of the sweep that the target supports has run.
  bool sampled_as_slow = false;  ///< The check chose to run a sample, because the target is slow.
  bool traffic_limit_checked = false;
  std::set<int> graph_worlds{};  ///< The worlds in which a graph with data in it was judged.
  /// What a check on simulated GPUs left out of its own accord, each in a few words.
  std::vector<std::string> not_simulated{};
  JudgedCalls judged{};
  CompletedCalls completed{};
  std::set<Nodes> layouts{};     ///< Those in which a call with data in it was judged.
  std::set<int> light_worlds{};  ///< The worlds that got only a light pass.
  std::vector<Threshold> thresholds{};
  std::size_t searched_bytes = 0;  ///< The largest size at which thresholds were looked for.
  Behaviour behaviour{};
};

/// What the ranks sent in one all-reduce.
struct TrafficSample {
  std::size_t bytes = 0;
  std::vector<std::uint64_t> sent_bytes{};  ///< Each rank's total.
  bool monitored = false;                   ///< It was read from the MPI library's monitoring.
  std::vector<Traffic> sent{};              ///< What each rank sent to each peer.
  Nodes nodes{};

  /// Returns the bytes that all ranks sent within their nodes, and those that they sent to others.
  std::pair<std::uint64_t, std::uint64_t> within_and_between_nodes() const;
};

struct CheckReport {
  std::size_t cases = 0;
  /// The cases that had data in them and more than one rank. One rank is enough if no larger world
  /// was asked for. If there are none, the check has shown nothing.
  std::size_t nontrivial_cases = 0;
  std::map<std::string, std::size_t> skips{};  ///< How many cases were skipped for each reason.
  std::map<Property, Tally> properties{};
  Coverage coverage{};
  std::vector<TrafficSample> traffic{};
  std::vector<TrafficSample> node_traffic{};  ///< The same, on pretended nodes.
  Qualities quality{};                        ///< Empty unless the target compresses.
  std::vector<Finding> findings{};
  double seconds = 0;

  /// Adds a case that ran to the tallies.
  void count(const Verdict& verdict);
  /// Adds it to the coverage too. `alone` says that it had one rank, though more were asked for.
  /// A `lenient` case could only warn, so nothing counts as judged by it.
  void add(Stage stage, const Case& tried, const Verdict& verdict, bool alone,
           bool lenient = false);
  void skip(const Case& tried, const char* reason);
  /// Returns what the user asked for and no case has judged, each in a few words.
  std::vector<std::string> unjudged(const Scope& scope) const;
  std::size_t skipped_cases() const;
};

}  // namespace lockstep
