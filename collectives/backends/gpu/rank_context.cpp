#include "collectives/backends/gpu/rank_context.hpp"

#include <array>
#include <cstdlib>
#include <set>

#include "collectives/support/host_name.hpp"

namespace lockstep::gpu {
namespace {

using Name = std::array<char, 96>;

Name own_host() {
  Name name{};
  host_name().copy(name.data(), name.size() - 1);
  return name;
}

}  // namespace

GpuRankContext::GpuRankContext(Rank own, bool together)
    : who(std::move(own)), shares_gpu(together), stream(together ? 0 : choose_device()) {
  if (together) return;
  // A GPU is identified by its PCI address, because a job scheduler may show each rank a different
  // GPU as device 0.
  std::array<Name, 2> mine{own_host()};
  pci_address(stream.device()).copy(mine[1].data(), mine[1].size() - 1);
  const auto all = gather(mine);
  shares_gpu = std::set(all.begin(), all.end()).size() < all.size();
  if (!shares_gpu) return;
  // NCCL refuses two ranks on the same GPU of one host, so each rank poses as a different host.
  ::setenv("NCCL_HOSTID", ("lockstep-" + std::to_string(who.rank)).c_str(), 1);
  // NCCL would now join those hosts by NVLink, a plug-in or an adapter if it could, and only
  // sockets are sure to join a GPU to itself. What the user has set is kept.
  ::setenv("NCCL_MNNVL_ENABLE", "0", 0);
  if (!one_host) return;
  ::setenv("NCCL_NET", "Socket", 0);
  ::setenv("NCCL_NET_PLUGIN", "none", 0);
  ::setenv("NCCL_SOCKET_IFNAME", "lo", 0);
}

int GpuRankContext::choose_device() {
  const Name mine = own_host();
  const std::vector<Name> hosts = gather(mine);
  host_ranks = static_cast<int>(std::count(hosts.begin(), hosts.end(), mine));
  one_host = host_ranks == who.world;
  return static_cast<int>(std::count(hosts.begin(), hosts.begin() + who.rank, mine)) %
         find_gpus().count;
}

double GpuRankContext::time_limit(std::size_t bytes, std::size_t calls) const {
  // Processes that share a GPU get time slices of some milliseconds, and a collective needs many
  // slices.
  const double latency = shares_gpu ? 10e-3 * who.world * who.world : 1e-3;
  return who.timeout +
         static_cast<double>(calls) * (latency + static_cast<double>(bytes) * who.world / 100e6);
}

}  // namespace lockstep::gpu
