#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/schedules/schedule.hpp"

// A schedule file of MSCCL or RCCL, with the meaning that their runtimes give it. A chunk is one
// element here: all chunks have the same length, so what holds for one element holds for any.
namespace lockstep::msccl {

struct Instruction {
  // What the step does, in this order. It reduces if it has two operands.
  bool receives = false;
  bool reads_source = false;
  bool reads_destination = false;
  bool writes = false;
  bool sends = false;

  std::string_view type{};
  Range source{};
  Range destination{};
  std::int64_t count = 0;
  int awaited_block = -1;  ///< By its id on the same GPU.
  int awaited_step = -1;
  bool publishes = false;
  std::uint32_t block = 0;  ///< In `Program::blocks`.
  int line = 0;

  bool is_nop() const { return !receives && !reads_source; }
};

/// A thread block. Its steps run in turn, beside those of all other blocks.
struct Block {
  int gpu = 0;
  int id = 0;
  int send_peer = -1;
  int receive_peer = -1;
  int channel = 0;
  std::uint32_t first_step = 0;  ///< In `Program::steps`.
  std::uint32_t end_step = 0;
  int line = 0;
};

struct Gpu {
  std::size_t scratch_chunks = 0;
  std::vector<std::uint32_t> blocks{};  ///< By id.
};

enum class Protocol { simple, ll, ll128 };

struct Program {
  std::string path{};
  std::string collective_name{};
  std::optional<Collective> collective{};  ///< Empty for one that Lockstep does not know.
  std::size_t chunks = 0;                  ///< In the larger buffer.
  Protocol protocol = Protocol::simple;
  std::uint64_t most_bytes = 1 << 27;  ///< Of a call that uses the file. This is MSCCL's default.
  bool in_place = false;
  bool out_of_place = false;
  std::vector<Gpu> gpus{};
  std::vector<Block> blocks{};
  std::vector<Instruction> steps{};

  int world() const { return static_cast<int>(gpus.size()); }
  /// One for each placement that the file is meant for.
  std::vector<Shape> shapes() const;
  const Block& block_of(std::uint32_t step) const { return blocks[steps[step].block]; }
  /// "ring.xml:14 (rank 1, block 0, step 2)"
  std::string name(std::uint32_t step) const;
};

/// Throws UsageError, citing the line, for a file that is malformed or beyond the limits.
Program read_program(const std::string& path);
Program parse_program(std::string text, const std::string& path);

}  // namespace lockstep::msccl
