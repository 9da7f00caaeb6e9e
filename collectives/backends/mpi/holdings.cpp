#include "collectives/backends/mpi/holdings.hpp"

#include "collectives/backends/mpi/guarded_heap.hpp"

namespace lockstep::mpi {
namespace {

struct ResourceInfo {
  const char* unit;
  /// A process that has leaked this much is replaced. MPICH has room for 2,048 communicators.
  std::size_t too_many;
};

constexpr std::array<ResourceInfo, resource_count> resource_table{{{"byte", 1 << 30},
                                                                   {"communicator", 1000},
                                                                   {"window", 400},
                                                                   {"datatype", 100'000},
                                                                   {"request", 100'000},
                                                                   {"operator", 100'000}}};

}  // namespace

Holdings& holdings() {
  // It is never destroyed, because MPI may be called at exit.
  static auto* const instance = new Holdings;
  return *instance;
}

Holdings::Amounts Holdings::amounts() const {
  Amounts all{guarded_heap().usage().bytes};
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 1; i < all.size(); ++i) all[i] = held_[i].handles.size();
  return all;
}

void Holdings::report_growth(const Amounts& before, Completion& completion) const {
  const Amounts after = amounts();
  const GuardedHeap::Usage heap = guarded_heap().usage();
  const std::scoped_lock lock(mutex_);
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (after[i] <= before[i]) continue;
    const bool is_memory = static_cast<Resource>(i) == Resource::memory;
    completion.growth.push_back({resource_table[i].unit, after[i] - before[i],
                                 is_memory ? heap.newest_from : held_[i].newest_from});
    completion.behaviour.worn_out |= after[i] >= resource_table[i].too_many || heap.is_full;
  }
}

}  // namespace lockstep::mpi
