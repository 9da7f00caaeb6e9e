#pragma once

#include "simulator/warps/grid.hpp"
#include "simulator/warps/spin.hpp"
#include "simulator/warps/tears.hpp"

namespace lockstep::sim {

/// What some lanes are waiting for.
enum class Wait : std::uint8_t {
  nothing,
  memory,           ///< They spin, and are parked at the start of their loop.
  other_lanes,      ///< At a shuffle, a vote or their like.
  warp_at_barrier,  ///< For the rest of the warp to come to a block's barrier.
  barrier,
  warp_at_cluster_barrier,
  cluster_barrier,
  prerequisite
};

/// Lanes that are at the same instruction.
struct Group {
  std::uint32_t pc = 0;
  Lanes lanes = 0;
  Wait wait = Wait::nothing;
  std::uint32_t loop_end = 0;  ///< For parked lanes, the instruction after their loop's branch.
};

class AsyncCopies;

class Warp final : public Task, public Sleeper {
 public:
  Warp(Block& parent, std::uint32_t number);
  ~Warp() override;

  void step() override;
  /// Lets parked lanes poll again.
  void wake() override;
  /// Lanes that are ahead of parked ones wait for them, as lanes that will converge do. This lets
  /// them go on alone, and returns whether there were any.
  bool stop_waiting_for_parked_lanes();

  Lanes lanes_in(Wait wait) const;
  /// Lets those of these lanes that wait for this go on to their next instruction.
  void release(Wait wait, Lanes lanes = all_lanes);
  void learn(const Past& past);

  const Row& row(Register number) const {
    return number >= 0 ? registers_[static_cast<std::size_t>(number)]
                       : program.constants[static_cast<std::size_t>(~number)];
  }
  Row& result_row(Register number) { return registers_[static_cast<std::size_t>(number)]; }
  const Instruction& instruction_at(std::uint32_t pc) const { return program.code[pc]; }
  Agent& agent_of(unsigned lane) { return agents[agents.size() == 1 ? 0 : lane]; }
  std::uint32_t thread_of(unsigned lane) const {
    return block.number << thread_bits | (index * warp_size + lane);
  }
  /// Such as "rank 1, block 3, thread 40 waits at mine.cu:12 in my_kernel".
  std::string describe(unsigned lane, std::uint32_t pc, std::string_view verb) const;
  /// Throws Failure. `what` goes on from "rank 1 ".
  [[noreturn]] void fail(Incident::Kind kind, unsigned lane, std::uint32_t pc,
                         std::string_view what) const;

  Block& block;
  Grid& grid;
  Hardware& hardware;
  const Program& program;
  const std::uint32_t index;
  Lanes living;
  boost::container::small_vector<Group, 2> groups;  ///< All but the one that is running.
  boost::container::small_vector<Agent, 1> agents;
  std::vector<std::byte> local_memory;  ///< Each lane's, one after another.
  std::unique_ptr<SpinDetector> spin;
  Tears tears;
  std::uint32_t cluster_phase = 0;  ///< The phases of the cluster's barrier that it has arrived in.
  std::unique_ptr<AsyncCopies> copies;  ///< Null until it starts one.
  /// A warp's clock runs ahead of the machine's by what it has slept, and by each look at it.
  std::uint64_t clock_lead = 0;
  std::uint64_t clock_step = 0;

 private:
  void start();
  void retire();
  bool can_run(const Group& group) const;
  std::optional<Group> take_group();
  std::optional<Group> take_independent_lanes();
  void put(Group group);
  void run(Group group);
  Lanes lanes_under_guard(const Instruction& instruction, Lanes lanes) const;
  /// These return false if the lanes have been put back among the groups.
  bool branch(const Instruction& instruction, Group& group, Lanes taken);
  bool access(const Instruction& instruction, Group& group, Lanes lanes);
  void suspend(Group group, Lanes lanes, Wait wait);
  void park(Group group);
  void settle();

  std::vector<Row> registers_;
  Footprint footprint_;
  Alarm alarm_;
  Group last_parked_;
  int wakes_in_this_loop_ = 0;
  Lanes lanes_let_go_ = 0;
  Lanes quick_lanes_ = 0;
  bool is_running_ = false;
  bool has_stalled_ = false;
  std::uint32_t next_group_pc_ = 0;  ///< The running lanes stop here, to meet others.
  int instructions_left_ = 0;
  int accesses_left_ = 0;
};

// In values.cpp: the instructions that set registers from the warp's own state.
void compute_value(Warp& warp, const Instruction& instruction, Lanes lanes);

// In accesses.cpp.
void access_memory(Warp& warp, std::uint32_t pc, Lanes lanes);
void fence(Warp& warp, std::uint32_t pc, Lanes lanes);
/// Reads from a generic address outside the memory model.
void peek(Warp& warp, unsigned lane, std::uint32_t pc, Address address, std::span<std::byte> to);

// In print.cpp.
void print(Warp& warp, std::uint32_t pc, Lanes lanes);
[[noreturn]] void fail_assertion(Warp& warp, std::uint32_t pc, unsigned lane);

// In exchanges.cpp. It runs the shuffles and votes at which all their lanes have arrived.
void finish_exchanges(Warp& warp);

// In barriers.cpp. The first two are called once all the warp's lanes have come to a barrier.
void arrive_at_barrier(Warp& warp);
void arrive_at_cluster_barrier(Warp& warp);
void await_cluster_barrier(Warp& warp);
void leave_barriers(Warp& warp);

}  // namespace lockstep::sim
