#include "simulator/scheduler/scheduler.hpp"

#include <cmath>
#include <tuple>
#include <utility>

namespace lockstep::sim {

bool Scheduler::Turn::operator>(const Turn& other) const {
  return std::tie(time, wait, number) > std::tie(other.time, other.wait, other.number);
}

void Scheduler::restart(std::uint64_t seed) {
  random_ = Random(seed);
  spread_ = {random_.one_of({0, 6, 20, 20}), random_.one_of({0, 0, 6, 14}),
             random_.one_of({0, 0, 4, 14}), random_.one_of({0, 0, 4, 14})};
  few_are_slow_ = random_.chance(0.3);
  stall_chance_ = random_.one_of({0.0, 1.0 / 256, 1.0 / 32, 1.0 / 6});
  change_chance_ = random_.one_of({0.0, 0.1, 0.5});
  accesses_in_a_step_ = random_.one_of({1, 1, 4, 32});
  has_patience_ = random_.chance(1.0 / 16);
  for (double& slowness : gpu_slowness_) slowness = draw_slowness(Level::gpu);
  if (turns_.empty()) now_ = 0;
}

double Scheduler::draw_slowness(Level level) {
  const int spread = spread_.at(static_cast<std::size_t>(level));
  if (spread == 0 || (few_are_slow_ && random_.chance(0.7))) return 1;
  return std::ldexp(1.0, static_cast<int>(random_.below(static_cast<std::uint64_t>(spread) + 1)));
}

double Scheduler::slowness_of_work_on(int gpu) {
  double& slowness = gpu_slowness_.at(static_cast<std::size_t>(gpu));
  if (random_.chance(change_chance_)) slowness = draw_slowness(Level::gpu);
  return slowness * draw_slowness(Level::work);
}

std::uint32_t Scheduler::draw_patience() {
  if (!has_patience_ || !random_.chance(0.25)) return 0;
  has_patience_ = false;
  return 1 << 16;
}

void Scheduler::queue(Task& task) {
  double wait = 2 * task.slowness * random_.fraction();
  if (random_.chance(stall_chance_)) wait = std::ldexp(wait, static_cast<int>(random_.below(20)));
  queue_after(task, wait);
}

void Scheduler::stall(Task& task) { queue_after(task, std::ldexp(1 + random_.fraction(), 44)); }

void Scheduler::hurry(Task& task) { queue_after(task, 0); }

void Scheduler::queue_after(Task& task, double wait) {
  if (task.is_queued) return;
  task.is_queued = true;
  turns_.push({now_ + wait, wait, turns_given_++, &task});
}

bool Scheduler::step() {
  if (turns_.empty()) return false;
  Task& task = *turns_.top().task;
  now_ = turns_.top().time;
  turns_.pop();
  task.is_queued = false;
  task.step();
  return true;
}

}  // namespace lockstep::sim
