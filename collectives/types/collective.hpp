#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <lockstep/detail/dtype.hpp>
#include <lockstep/schedule.hpp>

// What each collective means. In this file a chunk is `count` consecutive elements, where `count`
// is the argument that NCCL and MPI take.
namespace lockstep {

/// How many chunks a buffer holds.
enum class Chunks : std::uint8_t { one, per_rank };

enum class OutputKind : std::uint8_t {
  replicated,  ///< All ranks get the same output, which must agree to the bit.
  distinct,    ///< Each rank gets an output of its own.
  root_only    ///< Only the root gets an output. The others' buffers must be left alone.
};

/// One chunk of one rank's output.
struct OutputChunk {
  int rank;
  int chunk;
  int world;
  int root;
};

/// The chunk of the inputs that a chunk of the output comes from.
struct ChunkSource {
  static constexpr int all_ranks = -1;

  int rank;  ///< The rank whose chunk is copied, or `all_ranks` if their chunks are reduced.
  int chunk;
};

/// The description of one collective.
struct CollectiveInfo {
  const char* name = nullptr;
  const char* aliases = "";  ///< Other names that users may type, separated by spaces.
  Chunks input = Chunks::one;
  Chunks output = Chunks::one;
  bool rooted = false;
  bool reduces = false;
  /// Every rank trades its data for others'. In place, that needs a copy, so few targets offer it.
  bool exchanges = false;
  OutputKind outputs = OutputKind::distinct;
  ChunkSource (*source)(OutputChunk) = nullptr;
  /// The factor by which nccl-tests turns algorithm bandwidth into bus bandwidth.
  double (*bus_factor)(double world) = nullptr;
};

/// The rows of `collective_table`. They are written as a switch so that the compiler reports a
/// collective that has none.
constexpr CollectiveInfo collective_row(Collective collective) {
  constexpr int all_ranks = ChunkSource::all_ranks;
  // clang-format off
  switch (collective) {
    case Collective::all_reduce:
      return {.name = "all_reduce", .aliases = "all-reduce allreduce",
              .input = Chunks::one, .output = Chunks::one,
              .reduces = true, .outputs = OutputKind::replicated,
              .source = [](OutputChunk) { return ChunkSource{all_ranks, 0}; },
              .bus_factor = [](double world) { return 2 * ((world - 1) / world); }};
    case Collective::reduce_scatter:
      return {.name = "reduce_scatter", .aliases = "reduce-scatter",
              .input = Chunks::per_rank, .output = Chunks::one,
              .reduces = true, .outputs = OutputKind::distinct,
              .source = [](OutputChunk to) { return ChunkSource{all_ranks, to.rank}; },
              .bus_factor = [](double world) { return (world - 1) / world; }};
    case Collective::all_gather:
      return {.name = "all_gather", .aliases = "all-gather allgather",
              .input = Chunks::one, .output = Chunks::per_rank,
              .outputs = OutputKind::replicated,
              .source = [](OutputChunk to) { return ChunkSource{to.chunk, 0}; },
              .bus_factor = [](double world) { return (world - 1) / world; }};
    case Collective::broadcast:
      return {.name = "broadcast",
              .input = Chunks::one, .output = Chunks::one,
              .rooted = true, .outputs = OutputKind::replicated,
              .source = [](OutputChunk to) { return ChunkSource{to.root, 0}; },
              .bus_factor = [](double) { return 1.0; }};
    case Collective::all_to_all:
      return {.name = "all_to_all", .aliases = "all-to-all alltoall",
              .input = Chunks::per_rank, .output = Chunks::per_rank,
              .exchanges = true, .outputs = OutputKind::distinct,
              .source = [](OutputChunk to) { return ChunkSource{to.chunk, to.rank}; },
              .bus_factor = [](double world) { return (world - 1) / world; }};
    case Collective::reduce:
      return {.name = "reduce",
              .input = Chunks::one, .output = Chunks::one,
              .rooted = true, .reduces = true, .outputs = OutputKind::root_only,
              .source = [](OutputChunk) { return ChunkSource{all_ranks, 0}; },
              .bus_factor = [](double) { return 1.0; }};
    case Collective::gather:
      return {.name = "gather",
              .input = Chunks::one, .output = Chunks::per_rank,
              .rooted = true, .outputs = OutputKind::root_only,
              .source = [](OutputChunk to) { return ChunkSource{to.chunk, 0}; },
              .bus_factor = [](double world) { return (world - 1) / world; }};
    case Collective::scatter:
      return {.name = "scatter",
              .input = Chunks::per_rank, .output = Chunks::one,
              .rooted = true, .outputs = OutputKind::distinct,
              .source = [](OutputChunk to) { return ChunkSource{to.root, to.rank}; },
              .bus_factor = [](double world) { return (world - 1) / world; }};
    case Collective::send_recv:
      return {.name = "send_recv", .aliases = "send-recv sendrecv",
              .input = Chunks::one, .output = Chunks::one,
              .exchanges = true, .outputs = OutputKind::distinct,
              .source = [](OutputChunk to) { return ChunkSource{wrapped(to.rank - 1, to.world), 0}; },
              .bus_factor = [](double) { return 1.0; }};
  }
  // clang-format on
  return {};
}

constexpr std::size_t count_collectives() {
  std::size_t count = 0;
  while (collective_row(static_cast<Collective>(count)).name != nullptr) ++count;
  return count;
}

/// One row for each collective, in the order of the enumerators.
inline constexpr auto collective_table = [] {
  std::array<CollectiveInfo, count_collectives()> table{};
  for (std::size_t i = 0; i < table.size(); ++i)
    table[i] = collective_row(static_cast<Collective>(i));
  return table;
}();

constexpr const CollectiveInfo& info_of(Collective collective) {
  return collective_table[static_cast<std::size_t>(collective)];
}

constexpr bool reduces(Collective collective) { return info_of(collective).reduces; }
constexpr bool exchanges(Collective collective) { return info_of(collective).exchanges; }
constexpr bool is_rooted(Collective collective) { return info_of(collective).rooted; }

constexpr bool is_replicated(Collective collective) {
  return info_of(collective).outputs == OutputKind::replicated;
}

constexpr bool has_output(Collective collective, int rank, int root) {
  return info_of(collective).outputs != OutputKind::root_only || rank == root;
}

/// Whether a call in place must leave the rank's input as it is, wherever its output does not lie.
constexpr bool keeps_input_in_place(Collective collective, int rank, int root) {
  return collective == Collective::scatter || !has_output(collective, rank, root);
}

/// Returns `op` if the collective reduces, and sum if it does not. Calls that differ only in an
/// operator that has no effect then compare as equal.
constexpr Op effective_op(Collective collective, Op op) {
  return reduces(collective) ? op : Op::sum;
}

/// The number of chunks in the larger of the input and the output.
constexpr std::size_t larger_buffer_chunks(Collective collective, int world) {
  const CollectiveInfo& info = info_of(collective);
  const bool per_rank = info.input == Chunks::per_rank || info.output == Chunks::per_rank;
  return per_rank ? static_cast<std::size_t>(world) : 1;
}

/// Whether `buffer`, the input or the output, is one chunk while the other has a chunk for each
/// rank. In place, such a buffer is this rank's chunk of the other.
constexpr bool is_smaller_buffer(Collective collective, Buffer buffer) {
  const CollectiveInfo& info = info_of(collective);
  return info.input != info.output &&
         (buffer == Buffer::input ? info.input : info.output) == Chunks::one;
}

/// The element of the inputs that an element of the output comes from.
struct ElementSource {
  int rank;  ///< As in `ChunkSource`.
  std::size_t index;
};

/// `element` must lie within the output of `rank`.
constexpr ElementSource element_source(const Shape& shape, int rank, std::size_t element) {
  const std::size_t count = std::max<std::size_t>(shape.count, 1);
  const ChunkSource from =
      info_of(shape.collective)
          .source({rank, static_cast<int>(element / count), shape.world, shape.root});
  return {from.rank, static_cast<std::size_t>(from.chunk) * count + element % count};
}

}  // namespace lockstep
