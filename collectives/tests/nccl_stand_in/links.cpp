// The sockets between the stand-in's ranks.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "collectives/tests/nccl_stand_in/stand_in.hpp"

namespace stand_in {
namespace {

sockaddr_un address_of(const ncclUniqueId& id, int rank) {
  sockaddr_un address{.sun_family = AF_UNIX};
  (std::string(id.internal) + "-" + std::to_string(rank)).copy(&address.sun_path[1], 100);
  return address;
}

std::array<int, lanes>& sockets_to(ncclComm& comm, int peer) {
  return comm.sockets[static_cast<std::size_t>(peer)];
}

/// The imitated machine has an adapter, a network plug-in and NVLink between nodes. NCCL prefers
/// each to sockets, and none of them can join a GPU to itself under two host names.
bool links_work() {
  return setting("NCCL_HOSTID").empty() ||
         (setting("NCCL_NET") == "Socket" && setting("NCCL_NET_PLUGIN") == "none" &&
          setting("NCCL_MNNVL_ENABLE") == "0");
}

/// Advances the transfers, and returns what the unfinished ones wait for.
std::vector<pollfd> progress(ncclComm& comm, std::vector<Transfer>& transfers) {
  std::set<std::pair<bool, int>> held_up;
  std::vector<pollfd> awaited;
  for (Transfer& one : transfers) {
    if (one.confirmed || held_up.contains({one.sends, one.peer})) continue;
    const auto& sockets =
        one.peer == comm.rank && !one.sends ? comm.far_ends : sockets_to(comm, one.peer);
    constexpr int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    for (ssize_t moved = 1; one.done < one.bytes && moved > 0;) {
      char* at = one.data + one.done;
      moved = one.sends ? ::send(sockets[data_lane], at, one.bytes - one.done, flags)
                        : ::recv(sockets[data_lane], at, one.bytes - one.done, flags);
      if (moved > 0) one.done += static_cast<std::size_t>(moved);
    }
    const bool moved_all = one.done == one.bytes;
    if (char receipt = 0; moved_all) {
      one.confirmed = (one.sends ? ::recv(sockets[receipt_lane], &receipt, 1, flags)
                                 : ::send(sockets[receipt_lane], &receipt, 1, flags)) == 1;
    }
    if (one.confirmed) continue;
    held_up.emplace(one.sends, one.peer);
    awaited.push_back({sockets[moved_all ? receipt_lane : data_lane],
                       static_cast<short>(one.sends == moved_all ? POLLIN : POLLOUT), 0});
  }
  return awaited;
}

}  // namespace

bool complete(ncclComm& comm, std::vector<Transfer> transfers) {
  if (!links_work()) comm.state = reject(ncclRemoteError, "the network cannot reach the peer");
  while (!comm.aborted) {
    if (comm.state == ncclRemoteError) {
      ::usleep(1000);
      continue;
    }
    std::vector<pollfd> awaited = progress(comm, transfers);
    if (awaited.empty()) return true;
    ::poll(awaited.data(), awaited.size(), 1);
  }
  return false;
}

/// NCCL connects a direction to a peer in the first group that uses it, and the host waits for the
/// peer to do the same. If both directions of a round have one peer, they share one message, whose
/// size both ends must agree on.
ncclResult_t connect_lazily(ncclComm& comm, const std::vector<Transfer>& transfers) {
  std::set<std::pair<bool, int>> fresh;
  for (const Transfer& one : transfers) {
    if (comm.connected.emplace(one.sends, one.peer).second) fresh.emplace(one.sends, one.peer);
  }
  const auto tell = [&](int peer, Lane lane, char value) {
    ::send(sockets_to(comm, peer)[lane], &value, 1, MSG_NOSIGNAL);
  };
  const auto hear = [&](int peer, Lane lane) {
    char value = 0;
    ::recv(sockets_to(comm, peer)[lane], &value, 1, 0);
    return value;
  };
  for (int round = 1; round < comm.world; ++round) {
    const int to = (comm.rank + round) % comm.world;
    const int from = (comm.rank + comm.world - round) % comm.world;
    const bool sends = fresh.contains({true, to});
    const bool receives = fresh.contains({false, from});
    if (to == from && (sends || receives)) {
      const char directions = sends && receives ? 2 : 1;
      tell(to, sender_lane, directions);
      if (hear(to, sender_lane) != directions)
        return reject(ncclInternalError, "message truncated");
      continue;
    }
    if (receives) tell(from, receiver_lane, 1);
    if (sends) tell(to, sender_lane, 1);
    if (sends) hear(to, receiver_lane);
    if (receives) hear(from, sender_lane);
  }
  return ncclSuccess;
}

ncclResult_t join(ncclComm& comm, const ncclUniqueId& id) {
  struct Handshake {
    int rank, lane, device;
    std::size_t host;
  } mine{comm.rank, 0, 0, std::hash<std::string>()(setting("NCCL_HOSTID"))};
  cudaGetDevice(&mine.device);
  comm.sockets.resize(static_cast<std::size_t>(comm.world));
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    std::array<int, 2> pair{};
    ::socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data());
    sockets_to(comm, comm.rank)[lane] = pair[0];
    comm.far_ends[lane] = pair[1];
  }
  const int listener = ::socket(AF_UNIX, SOCK_STREAM, 0);
  const sockaddr_un own = address_of(id, comm.rank);
  if (::bind(listener, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
      ::listen(listener, lanes * comm.world) != 0) {
    return ncclSystemError;
  }
  for (int i = 0; i < lanes * comm.rank; ++i) {
    const int socket = ::socket(AF_UNIX, SOCK_STREAM, 0);
    const sockaddr_un theirs = address_of(id, i / lanes);
    while (::connect(socket, reinterpret_cast<const sockaddr*>(&theirs), sizeof theirs) != 0)
      ::usleep(500);
    mine.lane = i % lanes;
    ::send(socket, &mine, sizeof mine, 0);
    sockets_to(comm, i / lanes)[static_cast<std::size_t>(mine.lane)] = socket;
  }
  bool duplicate = false;
  for (int i = lanes * (comm.rank + 1); i < lanes * comm.world; ++i) {
    const int socket = ::accept(listener, nullptr, nullptr);
    Handshake theirs{};
    ::recv(socket, &theirs, sizeof theirs, MSG_WAITALL);
    duplicate = duplicate || (theirs.device == mine.device && theirs.host == mine.host);
    sockets_to(comm, theirs.rank)[static_cast<std::size_t>(theirs.lane)] = socket;
  }
  ::close(listener);
  return duplicate || setting("NCCL_ALGO") == "Unknown" ? ncclInvalidUsage : ncclSuccess;
}

}  // namespace stand_in
