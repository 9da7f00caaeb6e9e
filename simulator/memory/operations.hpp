#pragma once

#include <vector>

#include "simulator/program/program.hpp"

namespace lockstep::sim {

/// A piece of a stream's work that has started. They are numbered from 1, as they start.
using OperationId = std::uint32_t;

struct Operation {
  StreamId stream = 0;
  int gpu = 0;
  bool has_finished = false;
  const Program* program = nullptr;  ///< Null for a copy or a fill.
  std::string_view name{};           ///< For those, what messages call it.
  Dim3 grid{};
  Dim3 block{};
  Dim3 cluster{};

  /// Blocks are numbered cluster by cluster. This returns a block's `blockIdx`.
  Dim3 index_of_block(std::uint32_t number) const;
};

/// Returns the coordinates of a place that is numbered with x changing fastest.
Dim3 coordinates_in(Dim3 extent, std::uint64_t number);

constexpr int thread_bits = 10;

/// Who did something, and when.
struct Stamp {
  OperationId operation = 0;
  std::uint32_t thread = 0;  ///< The block's number, above `thread_bits` for the thread within it.
  std::uint32_t time = 0;    ///< On the block's clock.

  std::uint32_t block() const { return thread >> thread_bits; }
  bool operator==(const Stamp&) const = default;
};

/// One thread's access to one cell of memory, or the accesses of neighbouring lanes to it.
struct Access : Stamp {
  std::uint32_t pc : 20 = 0;
  std::uint32_t bytes : 8 = 0;  ///< A bit for each byte of the cell.
  std::uint32_t scope : 2 = 0;
  std::uint32_t is_strong : 1 = 0;
  std::uint32_t polls : 1 = 0;
};
static_assert(max_kernel_instructions <= 1 << 20 && max_launch_blocks <= 1 << 21);

/// The operations since the machine was last at rest. All that came before is known to everyone.
class Operations {
 public:
  OperationId add(const Operation& operation);
  void forget_all();
  bool is_forgotten(OperationId id) const { return id < first_; }
  Operation& operator[](OperationId id) { return table_[id - first_]; }
  const Operation& operator[](OperationId id) const { return table_[id - first_]; }

  /// Returns the narrowest scope that holds both.
  Scope distance(const Stamp& a, const Stamp& b) const;
  /// PTX's "morally strong": both are strong, and each one's scope holds the other.
  bool are_mutually_strong(const Access& a, const Access& b) const;

  /// Counts the earlier launches of the same kernel on the same GPU.
  int launches_before(OperationId id) const;

  /// Such as "rank 1, block 3, thread 40", or "a copy on rank 1".
  std::string who(const Stamp& stamp) const;
  /// Such as "rank 1, block 3, thread 40 writes at mine.cu:12 in my_kernel".
  std::string describe(const Stamp& stamp, std::uint32_t pc, std::string_view verb) const;
  /// The same, for the thread that touched this byte of the cell.
  std::string describe_byte(const Access& access, int byte, std::string_view verb) const;
  /// Names the instruction alone, in the same way for all ranks.
  std::string site_of(const Access& access) const;

 private:
  OperationId first_ = 1;
  std::vector<Operation> table_;
};

std::string_view name_of(Scope scope);

}  // namespace lockstep::sim
