// A test double of NCCL, whose own kernels have no PTX and so cannot be simulated. It copies
// buffers to the host, and exchanges them over Unix sockets in a host function. It keeps those of
// NCCL's rules that a caller can get wrong, and each is stated where it is kept.
//
// Tests steer it with these variables:
//   STAND_IN_FAILS_AT  A collective of this count fails asynchronously.
//   STAND_IN_VERSION   It imitates this release, such as 22809, in what it lacks and gets wrong.
//   STAND_IN_LOG       Rank 0 adds a line to this file for each start-up and each collective.
#pragma once

#include <nccl.h>

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <lockstep/detail/dtype.hpp>

namespace stand_in {

/// The sockets that join two ranks.
enum Lane : std::uint8_t { data_lane, receipt_lane, receiver_lane, sender_lane, lanes };

struct Registered {
  std::span<const char> memory;
  bool symmetric;
};

}  // namespace stand_in

struct ncclComm {
  int rank, world;
  bool blocking;
  std::vector<std::array<int, stand_in::lanes>> sockets{};  ///< For each peer.
  /// The other ends of the rank's sockets to itself.
  std::array<int, stand_in::lanes> far_ends{};
  /// The pairs of direction and peer for which sends and receives have been connected.
  std::set<std::pair<bool, int>> connected{};
  std::atomic<ncclResult_t> state = ncclSuccess;
  int polls_left = 0;
  std::function<ncclResult_t()> deferred{};
  std::atomic<bool> aborted = false;
  std::span<char> pinned{};  ///< Where one call after another keeps its buffers on the host.
  /// The operators that the caller has made, each with its type and the bytes of its scalar.
  std::map<int, std::pair<ncclDataType_t, std::uint64_t>> operators{};
  std::map<void*, stand_in::Registered> registered{};
};

namespace stand_in {

struct Transfer {
  bool sends;
  int peer;
  char* data;
  std::size_t bytes;
  std::size_t done = 0;
  bool confirmed = false;
};

// In communicator.cpp.
std::string setting(const char* name);
int version();
/// Ends the process if the imitated release is too old to have the function that is being called.
void exists_since(int release);
void note(const ncclComm& comm, const std::string& line);
ncclResult_t reject(ncclResult_t result, std::string why);
bool is_usable(const ncclComm* comm);
/// A non-blocking communicator does the work only once its state has been polled twice.
ncclResult_t defer(ncclComm* comm, std::function<ncclResult_t()> work);

// In links.cpp.
ncclResult_t join(ncclComm& comm, const ncclUniqueId& id);
ncclResult_t connect_lazily(ncclComm& comm, const std::vector<Transfer>& transfers);
/// Runs the transfers to their end, in order for each peer. A send ends only when it has been
/// received. Returns false if the communicator is aborted first.
bool complete(ncclComm& comm, std::vector<Transfer> transfers);

// In groups.cpp.
using Step = std::function<void(const std::vector<Transfer>& copies_on_host)>;

struct CollectiveCall {
  const char* name;
  Transfer input, output;
  bool has_algorithm;
  Step step;
};

/// These two queue nothing until the outermost group ends.
ncclResult_t add_to_group(ncclComm* comm, cudaStream_t stream, CollectiveCall call);
ncclResult_t add_to_group(ncclComm* comm, cudaStream_t stream, const Transfer& transfer);

inline lockstep::DType dtype_of(ncclDataType_t type) {
  using enum lockstep::DType;
  return std::array{i8, u8, i32, u32, i64, u64, f16, f32, f64, bf16, f8e4m3, f8e5m2}.at(type);
}

inline char* bytes_at(const void* start) { return static_cast<char*>(const_cast<void*>(start)); }

}  // namespace stand_in
