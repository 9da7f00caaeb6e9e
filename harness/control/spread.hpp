#pragma once

#include <string>
#include <vector>

namespace lockstep {

/// Where a launcher has put one rank.
struct RankLocation {
  std::string host{};
  std::string kernel{};  ///< Containers have names of their own, but share this and its processors.
  std::vector<std::size_t> processors{};
};

RankLocation own_location();

/// Where it has put them all.
struct Spread {
  std::size_t hosts = 0;
  bool shares_cores = false;
};

Spread spread_of(const std::vector<RankLocation>& ranks);

}  // namespace lockstep
