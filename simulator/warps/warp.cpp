// A warp's life, and which of its lanes run next.

#include "simulator/warps/warp.hpp"

#include <algorithm>
#include <cmath>

#include "simulator/warps/async_copies.hpp"

namespace lockstep::sim {

Warp::Warp(Block& parent, std::uint32_t number)
    : block(parent),
      grid(parent.grid),
      hardware(grid.hardware),
      program(grid.setting.program),
      index(number),
      footprint_(hardware.footprint) {
  const std::uint64_t threads = grid.setting.launch.block.size() - number * warp_size;
  living = threads >= warp_size ? all_lanes : (Lanes{1} << threads) - 1;
  groups.push_back({0, living});
}

Warp::~Warp() {
  if (alarm_) *alarm_ = nullptr;
}

void Warp::start() {
  if (hardware.memory.drops(Assumption::warps_stay_converged)) {
    // The first lane is the one that most often does something for all.
    Random& random = hardware.scheduler.random();
    quick_lanes_ = random.one_of<Lanes>({0, 1, ~Lanes{1}, static_cast<Lanes>(random.bits())});
  }
  const std::size_t local_bytes = program.info.local_bytes * warp_size;
  footprint_.add(program.registers * sizeof(Row) + local_bytes + sizeof(Warp));
  registers_.resize(program.registers);
  local_memory.assign(local_bytes, std::byte{0xcd});
  spin = std::make_unique<SpinDetector>();
  const std::uint32_t agent_threads = hardware.memory.agent_threads();
  agents.resize(warp_size / agent_threads);
  for (unsigned agent = 0; agent < agents.size(); ++agent) {
    agents[agent].join(grid.setting.past);
    agents[agent].operation = grid.setting.operation;
    agents[agent].first_thread = thread_of(agent);
  }
  hardware.work += 16 + program.registers / 2;
}

void Warp::retire() {
  if (copies) copies->finish_bulk_copies();
  copies.reset();
  std::exchange(tears, {}).report(hardware.memory.races);
  block.warp_exited(*this);
  registers_ = std::vector<Row>();
  local_memory = std::vector<std::byte>();
  agents.clear();
  spin.reset();
  footprint_.clear();
}

void Warp::step() {
  constexpr int instructions_in_a_step = 4096;
  if (registers_.empty()) start();
  is_running_ = true;
  instructions_left_ = instructions_in_a_step;
  accesses_left_ = hardware.scheduler.accesses_in_a_step();
  while (instructions_left_ > 0 && accesses_left_ > 0) {
    const std::optional<Group> group = take_group();
    if (!group) break;
    run(*group);
  }
  is_running_ = false;
  hardware.work += static_cast<std::uint64_t>(instructions_in_a_step - instructions_left_) + 4;
  if (living == 0) return retire();
  if (instructions_left_ <= 0 && spin->patience > 0 && spin->is_waiting()) {
    // It keeps its turn, so that what it waits for does not happen.
    return hardware.scheduler.hurry(*this);
  }
  // A fast warp in a long loop would otherwise keep a slow one, which it may be waiting for, from
  // ever running.
  if (instructions_left_ <= 0 && slowness < 0x1p60) slowness *= 2;
  if (std::ranges::any_of(groups, [&](const Group& group) { return can_run(group); })) {
    hardware.scheduler.queue(*this);
  }
}

bool Warp::can_run(const Group& group) const {
  if (group.wait != Wait::nothing) return false;
  return agents.size() > 1 || (group.lanes & lanes_let_go_) != 0 ||
         std::ranges::none_of(groups, [&](const Group& other) {
           return other.wait == Wait::memory && other.pc < group.pc;
         });
}

/// Some lanes nearly always go first, so that they get many instructions ahead of the others.
std::optional<Group> Warp::take_independent_lanes() {
  Random& random = hardware.scheduler.random();
  Lanes wanted = lanes_in(Wait::nothing);
  if ((wanted & quick_lanes_) != 0 && !random.chance(1.0 / 16)) wanted &= quick_lanes_;
  auto chosen = groups.end();
  std::uint64_t candidates = 0;
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    if (!can_run(*group) || (group->lanes & wanted) == 0) continue;
    if (random.below(++candidates) == 0) chosen = group;
  }
  if (chosen == groups.end()) return std::nullopt;
  const Group all = *chosen;
  groups.erase(chosen);
  Lanes lanes = all.lanes & wanted;
  const Lanes some = lanes & static_cast<Lanes>(random.bits());
  if (some != 0 && random.chance(0.5)) lanes = some;
  put({all.pc, all.lanes & ~lanes});
  return Group{all.pc, lanes};
}

std::optional<Group> Warp::take_group() {
  next_group_pc_ = UINT32_MAX;
  if (groups.size() == 1) lanes_let_go_ = 0;
  if (agents.size() > 1) return take_independent_lanes();
  auto chosen = groups.end();
  for (auto group = groups.begin(); group != groups.end(); ++group) {
    if (can_run(*group) && (chosen == groups.end() || group->pc < chosen->pc)) chosen = group;
  }
  if (chosen == groups.end()) return std::nullopt;
  Group taken = *chosen;
  groups.erase(chosen);
  for (auto other = groups.begin(); other != groups.end();) {
    const bool can_meet = other->wait == Wait::nothing || other->wait == Wait::memory;
    if (can_meet && other->pc == taken.pc) {
      taken.lanes |= other->lanes;
      other = groups.erase(other);
      continue;
    }
    if (can_meet && other->pc > taken.pc) next_group_pc_ = std::min(next_group_pc_, other->pc);
    ++other;
  }
  return taken;
}

void Warp::put(Group group) {
  if (group.lanes == 0) return;
  for (Group& other : groups) {
    if (other.pc == group.pc && other.wait == group.wait && other.loop_end == group.loop_end) {
      other.lanes |= group.lanes;
      return;
    }
  }
  groups.push_back(group);
}

Lanes Warp::lanes_in(Wait wait) const {
  Lanes lanes = 0;
  for (const Group& group : groups) lanes |= group.wait == wait ? group.lanes : 0;
  return lanes;
}

void Warp::release(Wait wait, Lanes lanes) {
  for (const Group& group : decltype(groups)(std::exchange(groups, {}))) {
    const Lanes freed = group.wait == wait ? group.lanes & lanes : 0;
    put({group.pc, group.lanes & ~freed, group.wait, group.loop_end});
    put({wait == Wait::memory ? group.pc : group.pc + 1, freed});
  }
  next_group_pc_ = 0;
  if (!is_running_) hardware.scheduler.queue(*this);
}

void Warp::park(Group group) {
  if (!alarm_ || !*alarm_) alarm_ = std::make_shared<Sleeper*>(this);
  for (const SpinDetector::Poll& poll : spin->polls_of(group.lanes, group.pc, group.loop_end)) {
    poll.page->watch(alarm_, poll.from, poll.to);
  }
  last_parked_ = group;
  put(group);
}

void Warp::wake() {
  constexpr int prompt_wakes = 16;
  constexpr int most_doublings = 40;
  if (alarm_) *alarm_ = nullptr;
  if (lanes_in(Wait::memory) == 0) return;
  // If a thousand blocks poll a counter that each of them raises, prompt wakes make a million
  // polls.
  const int doublings = std::clamp(++wakes_in_this_loop_ - prompt_wakes, 0, most_doublings);
  const double usual = std::exchange(slowness, std::ldexp(slowness, doublings));
  release(Wait::memory);
  slowness = usual;
}

bool Warp::stop_waiting_for_parked_lanes() {
  const Lanes held = lanes_in(Wait::nothing);
  if (held == 0) return false;
  lanes_let_go_ |= held;
  hardware.scheduler.queue(*this);
  return true;
}

void Warp::suspend(Group group, Lanes lanes, Wait wait) {
  put({group.pc + 1, group.lanes & ~lanes});
  put({group.pc, lanes, wait});
  settle();
}

/// Finishes whatever was waiting only for the lanes that have just arrived or exited.
void Warp::settle() {
  if (living == 0) return;
  if (lanes_in(Wait::other_lanes) != 0) finish_exchanges(*this);
  if (lanes_in(Wait::warp_at_barrier) == living) arrive_at_barrier(*this);
  if (lanes_in(Wait::warp_at_cluster_barrier) == living) arrive_at_cluster_barrier(*this);
  if (lanes_in(Wait::cluster_barrier) != 0) await_cluster_barrier(*this);
}

void Warp::learn(const Past& past) {
  for (Agent& agent : agents) agent.join(past);
}

std::string Warp::describe(unsigned lane, std::uint32_t pc, std::string_view verb) const {
  return hardware.memory.operations.describe({grid.setting.operation, thread_of(lane)}, pc, verb);
}

void Warp::fail(Incident::Kind kind, unsigned lane, std::uint32_t pc, std::string_view what) const {
  Access place{{grid.setting.operation}};
  place.pc = pc & 0xfffffU;
  throw Failure{{.kind = kind,
                 .gpu = grid.setting.gpu,
                 .message = fmt::format("rank {} {}", grid.setting.gpu, what),
                 .notes = {describe(lane, pc, "does so")},
                 .site = hardware.memory.operations.site_of(place)}};
}

}  // namespace lockstep::sim
