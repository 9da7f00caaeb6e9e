#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

// The work that a stream can be given.
namespace lockstep::sim {

using Address = std::uint64_t;
using HostId = int;  ///< A host is a process. Each has its own addresses.
using StreamId = int;
using ModuleId = int;
using KernelId = int;

/// Names one piece of work: the stream, and its place on that stream, counted from 1.
struct Ticket {
  StreamId stream = 0;
  std::uint32_t number = 0;  ///< Number 0 has always finished.
};

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  std::uint64_t size() const { return std::uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;
};

struct Launch {
  KernelId kernel = 0;
  Dim3 grid{};  ///< In blocks. It is a multiple of `cluster`.
  Dim3 block{};
  Dim3 cluster{};
  std::size_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters{};  ///< Laid out as `KernelInfo` says.
  bool cooperative = false;
  /// A programmatic dependent launch, which may start before the kernel before it has finished.
  bool starts_early = false;
};

/// One end of a copy: mapped memory, or else bytes that stand for a host's pageable memory.
using CopyEnd = std::variant<Address, std::shared_ptr<std::vector<std::byte>>>;

struct Copy {
  CopyEnd to{};
  CopyEnd from{};
  std::size_t bytes = 0;
};

struct Fill {
  Address to = 0;
  std::size_t bytes = 0;
  std::byte value{};
};

/// Does nothing but take its place in the stream's order, as recording or awaiting an event does.
struct Marker {};

/// Holds up its stream until `Machine::resume`, as a host function does.
struct Pause {};

using Work = std::variant<Marker, Launch, Copy, Fill, Pause>;

}  // namespace lockstep::sim
