#pragma once

#include <array>
#include <queue>
#include <vector>

#include "simulator/scheduler/random.hpp"
#include "simulator/values/limits.hpp"

namespace lockstep::sim {

/// Something that runs a step at a time: a warp, a copy, or the start or end of a stream's work. It
/// must not be destroyed while it is queued or running.
class Task {
 public:
  virtual ~Task() = default;
  virtual void step() = 0;

  double slowness = 1;  ///< The usual wait before each of its steps.
  bool is_queued = false;
};

/// Decides what runs next.
///
/// Picking uniformly at random keeps everything nearly in step, which hides most races. So each
/// GPU, kernel, block and warp is slower than the others by a random factor of up to a million, and
/// some steps stall. The seed also chooses which of these vary, since each kind of race needs its
/// own.
class Scheduler {
 public:
  enum class Level : std::uint8_t { gpu, work, block, warp };

  void restart(std::uint64_t seed);
  Random& random() { return random_; }

  double draw_slowness(Level level);
  /// Returns the slowness for a GPU's next kernel or copy.
  double slowness_of_work_on(int gpu);
  /// How many accesses a warp may make in one step.
  int accesses_in_a_step() const { return accesses_in_a_step_; }
  /// Returns for how many rounds a warp that has begun to spin does so before any other runs. It is
  /// rarely more than 0, and is there to catch waits that give up.
  std::uint32_t draw_patience();

  // These three do nothing if the task is queued already.
  void queue(Task& task);
  /// Queues a task behind nearly all else that can happen.
  void stall(Task& task);
  void hurry(Task& task);
  /// Runs one step, or returns false if nothing is queued.
  bool step();

 private:
  struct Turn {
    double time;
    double wait;  ///< Decides between times whose difference was lost in rounding.
    std::uint64_t number;
    Task* task;

    bool operator>(const Turn& other) const;
  };

  void queue_after(Task& task, double wait);

  Random random_;
  std::array<int, 4> spread_{};  ///< For each level, the slowest is 2 to this power.
  bool few_are_slow_ = false;
  double stall_chance_ = 0;
  double change_chance_ = 0;  ///< That a GPU changes its slowness between two pieces of work.
  int accesses_in_a_step_ = 1;
  bool has_patience_ = false;
  std::array<double, max_gpus> gpu_slowness_{};

  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  double now_ = 0;
  std::uint64_t turns_given_ = 0;
};

}  // namespace lockstep::sim
