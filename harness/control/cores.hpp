#pragma once

#include <sched.h>

#include <optional>
#include <string>
#include <vector>

namespace lockstep {

/// Returns the processors that the calling thread may run on. The first hardware thread of every
/// core comes before any second one.
std::vector<std::size_t> own_processors();

/// Returns how many threads of this process can run at once, given its affinity and its cgroup's
/// quota.
int usable_cores();

/// Keeps the calling thread to those of its processors that are near the device with this folder in
/// sysfs. It does nothing if fewer than `ranks` are, because ranks might then be pinned to the same
/// one. Call it before the thread is first pinned.
void stay_near(const std::string& device_folder, int ranks);

/// Pins the calling thread to the `index`-th of its processors for the lifetime of this object, or
/// does nothing without an index. Threads that already exist are not affected.
class Pinned {
 public:
  explicit Pinned(std::optional<int> index);
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned();

 private:
  std::optional<cpu_set_t> before_;
};

}  // namespace lockstep
