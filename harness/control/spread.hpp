#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// Where a launcher has put one rank.
struct RankLocation {
  std::string host{};
  /// Identifies the running kernel. Containers on one machine have different host names, but share
  /// the kernel and its processors.
  std::string kernel{};
  std::vector<std::size_t> processors{};
};

RankLocation own_location();

/// Summarises where a launcher has put all the ranks.
struct Spread {
  std::size_t hosts = 0;
  /// Some machine has more ranks than processors for them.
  bool shares_cores = false;
};

Spread spread_of(const std::vector<RankLocation>& ranks);

}  // namespace lockstep
