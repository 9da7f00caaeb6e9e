#pragma once

#include <boost/container/static_vector.hpp>

#include "simulator/arithmetic/arithmetic.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep::sim {

/// A row of a warp's registers, or if negative, the complement of an index among the constants.
using Register = std::int32_t;
constexpr Register spare_register = 0;  ///< Takes the results that nobody wants.
constexpr Register carry_register = 1;
constexpr Register first_free_register = 2;

/// The threads that an access or a fence is meant for, from the fewest to all.
enum class Scope : std::uint8_t { block, cluster, gpu, system };
constexpr std::size_t scope_count = 4;

/// PTX's state spaces. Constant memory is part of global memory here.
enum class Space : std::uint8_t { generic, global, shared, local, parameter };

/// How an access or a fence takes part in the memory model.
struct Ordering {
  bool strong = false;  ///< It is volatile, relaxed or stronger, rather than plain.
  bool acquires = false;
  bool releases = false;
  bool sequential = false;    ///< `fence.sc` or `membar`.
  bool non_coherent = false;  ///< `ld.global.nc`.
  bool uncached = false;      ///< A plain load that goes past the multiprocessor's cache.
  bool indivisible = false;   ///< Its two elements are the halves of one atomic 128-bit value.
  Scope scope = Scope::system;
};

/// Each comment gives the results, and then the sources. An address is a source plus `number`.
enum class Op : std::uint8_t {
  arithmetic,
  move,             ///< value; value
  pack,             ///< whole; parts of `width` bytes
  unpack,           ///< parts of `width` bytes; whole
  special,          ///< value. `number` is the axis, or the index among `Program::variables`.
  convert_address,  ///< address; address, and for `mapa` a block's rank
  load,             ///< elements; address
  store,            ///< ; address, elements
  atomic,           ///< old elements, if wanted; address, operands
  fence,
  start_copy,  ///< ; to, from, bytes to read, and for some an mbarrier. `space` is the source's.
  commit_copies,
  await_copies,  ///< `number` groups may stay unfinished.
  branch,        ///< `number` is the target.
  exit,
  trap,
  failed_assert,  ///< ; the addresses of the condition and the file's name, the line
  print,          ///< result; the addresses of the format and the arguments
  sleep,          ///< ; nanoseconds
  active_mask,    ///< mask
  warp_sync,      ///< value, predicate; the lanes that must meet, operands
  barrier,        ///< reduction; barrier, threads or 0 for all, predicate
  cluster_arrive,
  cluster_wait,
  launch_dependents,
  await_prerequisite
};

/// Says which of its kind an instruction is.
enum class Variant : std::uint8_t {
  none,
  // Op::special
  thread,
  threads,
  block,
  blocks,
  cluster,
  clusters,
  block_in_cluster,
  blocks_in_cluster,
  rank_in_cluster,
  ranks_in_cluster,
  explicit_cluster,
  lane,
  warp,
  lanes_equal,
  lanes_below,
  lanes_up_to,
  lanes_above,
  lanes_from,
  multiprocessor,
  grid,
  clock,
  clock_high,
  dynamic_shared_bytes,
  workspace_high,
  workspace_low,
  variable,
  // Op::convert_address
  to_generic,
  from_generic,
  is_in_space,
  to_block,
  rank_of,
  // Op::atomic. `computed` uses the instruction's arithmetic, as does a warp's `reduce`.
  computed,
  add_f32,
  exchange,
  compare_exchange,
  increment,
  decrement,
  // Op::atomic, on an mbarrier object
  barrier_init,
  barrier_arrive,
  barrier_drop,
  barrier_expect,
  barrier_expect_and_arrive,
  barrier_complete,
  barrier_test,
  barrier_test_parity,
  // Op::await_copies
  reads_only,
  // Op::warp_sync and Op::barrier
  wait,
  arrive,
  count,
  all,
  any,
  uniform,
  ballot,
  up,
  down,
  butterfly,
  index,
  match_any,
  match_all,
  reduce,
  elect
};

struct Instruction {
  Op op = Op::arithmetic;
  Variant variant = Variant::none;
  Register guard = spare_register;  ///< The spare register stands for no guard.
  bool guard_negated = false;
  boost::container::static_vector<Register, max_vector_elements> results{};
  boost::container::static_vector<Register, max_vector_elements + 1> sources{};
  std::uint64_t number = 0;
  Arithmetic arithmetic{};

  Space space = Space::generic;
  Ordering ordering{};
  std::uint8_t width = 0;  ///< The bytes in each element.
  std::uint8_t elements = 1;
  bool is_signed = false;
  bool is_bulk = false;  ///< It belongs to `cp.async.bulk`, whose `variant` may name a reduction.
  /// What it reads can decide a branch, so it may be waiting for a flag rather than reading data.
  bool polls = false;
  bool in_loop = false;
  /// For a branch back to the start of a loop that has a strong poll, that loop's number. Else -1.
  std::int32_t polling_loop = -1;

  std::int32_t ptx_line = 0;
  std::int32_t source = -1;  ///< An index among `Program::lines`, or -1.

  bool is_guarded() const { return guard != spare_register; }
  std::size_t bytes() const { return std::size_t{width} * elements; }
};

}  // namespace lockstep::sim
