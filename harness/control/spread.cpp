#include "harness/control/spread.hpp"

#include <fstream>
#include <map>
#include <set>

#include "collectives/support/host_name.hpp"
#include "harness/control/cores.hpp"

namespace lockstep {

RankLocation own_location() {
  RankLocation own{host_name(), host_name(), own_processors()};
  std::ifstream("/proc/sys/kernel/random/boot_id") >> own.kernel;
  return own;
}

Spread spread_of(const std::vector<RankLocation>& ranks) {
  struct Load {
    std::size_t ranks = 0;
    std::set<std::size_t> processors{};
  };
  std::set<std::string> hosts;
  std::map<std::string, Load> kernels;
  for (const RankLocation& rank : ranks) {
    hosts.insert(rank.host);
    Load& load = kernels[rank.kernel];
    ++load.ranks;
    load.processors.insert(rank.processors.begin(), rank.processors.end());
  }
  Spread spread{hosts.size()};
  for (const auto& [kernel, load] : kernels)
    spread.shares_cores = spread.shares_cores || load.ranks > load.processors.size();
  return spread;
}

}  // namespace lockstep
