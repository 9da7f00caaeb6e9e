#pragma once

#include <sched.h>

#include <optional>
#include <vector>

namespace lockstep {

/// Those that the calling thread may run on. Whole cores come before their second threads.
std::vector<std::size_t> own_processors();

/// How many threads of this process can run at once, by its affinity and its cgroup's quota.
int usable_cores();

/// Keeps the calling thread on the `index`-th of its processors for as long as this lives.
/// Threads that exist already stay free.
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
