#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/schedules/schedule.hpp"

// An MSCCL or RCCL schedule file, with the meaning that those runtimes give it. Here a chunk is
// treated as one element. All chunks have the same length, so what holds for one element of a chunk
// holds for every element.
namespace lockstep::msccl {

struct Instruction {
  // These say what the step does, in the order that it does them. A step with two operands reduces.
  bool receives = false;
  bool reads_source = false;
  bool reads_destination = false;
  bool writes = false;
  bool sends = false;

  std::string_view type{};
  Range source{};
  Range destination{};
  std::int64_t count = 0;
  int awaited_block = -1;   ///< The depid attribute: the id of a block on the same GPU.
  int awaited_step = -1;    ///< The deps attribute: a step of that block.
  bool publishes = false;   ///< The hasdep attribute: whether other steps can wait for it.
  std::uint32_t block = 0;  ///< An index into `Program::blocks`.
  int line = 0;

  bool is_nop() const { return !receives && !reads_source; }
};

/// A thread block. Its steps run in sequence, concurrently with those of all other blocks.
struct Block {
  int gpu = 0;
  int id = 0;
  int send_peer = -1;
  int receive_peer = -1;
  int channel = 0;
  std::uint32_t first_step = 0;  ///< An index into `Program::steps`.
  std::uint32_t end_step = 0;
  int line = 0;
};

struct Gpu {
  std::size_t scratch_chunks = 0;
  std::vector<std::uint32_t> blocks{};  ///< For each block id, an index into `Program::blocks`.
};

enum class Protocol { simple, ll, ll128 };

struct Program {
  std::string path{};
  std::string collective_name{};
  std::optional<Collective> collective{};  ///< Empty if Lockstep does not know the collective.
  std::size_t chunks = 0;                  ///< The number of chunks in the larger buffer.
  Protocol protocol = Protocol::simple;
  /// The size of the largest call that uses the file. The default is MSCCL's.
  std::uint64_t max_bytes = 1 << 27;
  bool in_place = false;
  bool out_of_place = false;
  std::vector<Gpu> gpus{};
  std::vector<Block> blocks{};
  std::vector<Instruction> steps{};

  int world() const { return static_cast<int>(gpus.size()); }
  /// Returns one shape for each placement (out of place, in place) that the file is meant for.
  std::vector<Shape> shapes() const;
  const Block& block_of(std::uint32_t step) const { return blocks[steps[step].block]; }
  /// Names a step for messages, such as "ring.xml:14 (rank 1, block 0, step 2)".
  std::string name(std::uint32_t step) const;
};

/// Reads a schedule file. Throws UsageError, citing the line, if it is malformed or too large.
Program read_program(const std::string& path);
Program parse_program(std::string text, const std::string& path);

}  // namespace lockstep::msccl
